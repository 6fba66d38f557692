package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/modelserver"
	"github.com/belay-run/belay/internal/testkit/suite"
	"github.com/belay-run/belay/internal/testkit/tools"
)

const markup = `<img class=planted src=x onerror=planted=1>`

// Task 1 is done, task 2 is rejected, and task 3 crashes. In a sandbox there is no $WORK, and nothing to wait for.
const dayAgent = `m='` + markup + `'
case $BELAY_TASK_ID in
1) echo "thinking $m" >&2
   while [ -d "${WORK:-}" ] && [ ! -e "$WORK/go" ]; do sleep 0.02; done
   printf 'package one\n\n// Greet says "%s".\nfunc Greet(n int) string {\n\tif n > 1 {\n\t\treturn "%s"\n\t}\n\treturn ""\n}\n' hello "$m" >one.go ;;
2) printf 'first\nsecret %s\n' "$m" >"$m" ;;
3) echo "half $m" >half; exit 1 ;;
esac
git add .; git commit -qm work; echo TASK_DONE`

const dayReviewer = `if grep -q '^+secret'; then m='` + markup + `'
printf '{"verdict": "request_changes", "summary": "A secret.", "findings": [{"severity": "blocker", "file": "%s", "line": 2, "message": "Remove %s"}]}' "$m" "$m"
else echo '{"verdict": "approve", "summary": "Fine.", "findings": []}'; fi`

func TestADayInTheBrowser(t *testing.T) {
	suite.FullOnly(t)
	s := newScene(t, dayAgent)
	engines.RequireBubblewrap(t)
	s.check(os.WriteFile(s.path("reviewer"), []byte(dayReviewer), 0o644))
	s.sh(`belay init --command "sh -e $WORK/agent"`)
	b := s.serve("").browse()
	b.sees("#needs", "Nothing needs you")

	for _, step := range [][2]string{{"#pushed", "true,true"}, {"#committed", "false,false"}, {"#committed", "true,true"}, {"#pushed", "true,false"}} {
		b.press(step[0])
		b.until(`[...document.querySelectorAll(".badge:not([aria-busy])")].map(e => e.ariaPressed).join() === "` + step[1] + `"`)
	}

	b.press("#gate-row button")
	b.press("dialog [name=enabled]")
	b.sets("provider", "command")
	b.types("dialog [name=command]", "sh "+s.path("reviewer"))
	b.sets("mode", "block")
	b.looks("gate")
	b.confirms()
	b.sees("#gate-row", "command · block")

	b.press(button("Start a run"))
	b.press("#working a")
	b.sees("#transcript", "thinking "+markup)
	b.sees("#reproduce:disabled", "Reproduce")
	s.sh("touch $WORK/go")
	b.sees("#head", "reviewed ✓")
	b.sees("#transcript", "TASK_DONE")
	b.sees("#transcript", "review 1: command")
	b.until(`[...document.querySelectorAll("#transcript [open] summary")].map(e => e.innerText).join() === "turn 1: command"`)
	b.sees(".diff .s", markup)
	b.until(`getComputedStyle(document.querySelector(".diff .k")).color !== getComputedStyle(document.body).color`)
	b.press("#reproduce")
	b.sees("#head", "reproduced ✓")
	b.looks("done")
	b.gives("GET /api/reproductions/1/transcript", "", 200, "thinking")
	b.press("a.aside")
	b.sees(".tall #transcript", "thinking "+markup)
	b.looks("transcript")

	b.open("/")
	b.sees("#head:has(.primary:disabled)", "No task is ready to run")
	b.looks("idle")
	b.press("#head [data-dialog]")
	b.types("dialog [name=title]", markup)
	b.looks("add")
	b.confirms()
	b.press(button("Start a run"))
	b.sees("#needs", "A secret.")
	b.press("#needs a")
	b.sees(".file summary", markup)
	b.sees(".diff tr:has(+ .note)", "secret "+markup)
	b.sees(".diff .note", "Remove "+markup)
	b.looks("rejected")

	s.await("belay status | grep -q 'State: idle'")
	s.sh("belay task set-aside 2; belay task add 'Crash on the way'; ! belay run --task 3")
	b.open("/")
	b.sees("#needs", "Decision 1")
	b.looks("overview")
	b.press("#needs a[href*=decisions]")
	b.sees(".diff", "half "+markup)
	b.looks("decision")
	b.press(button("Recover"))
	b.sees("#question", "answered: recover")
	s.prints("belay decision list --json", "[]\n")

	b.open("/saved")
	b.looks("saved")
	b.press("#refs a")
	b.sees(".diff", markup)
	b.looks("snapshot")
	for _, page := range []string{"tasks", "events", "tokens", "history", "no-such-page"} {
		b.open("/" + page)
		b.looks(page)
	}
	b.open("/events?task=3")
	b.until(`/^[\d:]+\s+#3\s+added: Crash on the way/.test(document.querySelector(".events li:last-child").innerText)`)
}

func TestASandboxedTaskAndItsReproductionInTheBrowser(t *testing.T) {
	suite.FullOnly(t)
	s := newScene(t, "")
	engines.RequireBubblewrap(t)
	s.sh(`belay init --command 'echo pondering >&2; cat /proc/sys/kernel/random/uuid >id; git add id; git commit -qm work; echo TASK_DONE'
		belay require-check 'echo all three tests pass'`)
	b := s.serve("").browse()
	b.press("#executor-row button")
	b.sets("executor.kind", "sandbox")
	b.looks("executor")
	b.confirms()
	b.sees("#executor-row", "isolated from this machine")
	b.press(button("Start a run"))
	b.sees("#last-run .outcomes", "done")
	b.open("/tasks/1")
	b.sees("#provenance", "sandbox")
	b.press("#reproduce")
	b.sees("#head", "reproduced ✓")
	b.press("#reproduction a")
	b.sees("#said", "pondering")
	b.sees("#changes .del", "-")
	b.press("#tests summary")
	b.sees("#tests pre", "all three tests pass")
	b.looks("reproduction")

	s.sh("belay task reset 1; belay run")
	b.open("/tasks/1")
	b.sees("#reproduction", "of an earlier result")
	b.lacks("#head", "reproduced")
	b.gives("GET /api/tasks", "", 200, `"reproduced":""`)
}

// The real Claude Code reports what the scripted model's tokens cost, and then meets a usage limit.
func TestSpendAndALimitInTheBrowser(t *testing.T) {
	suite.FullOnly(t)
	s := newScene(t, "")
	model := modelserver.Start([]modelserver.Step{
		{Shell: "echo work >f; git add f; git commit -qm work", Usage: &modelserver.Usage{InputTokens: 20_000, OutputTokens: 9000}},
		{Text: "TASK_DONE"},
		{Status: 429, Repeat: 50, Headers: map[string]string{
			"anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-representative-claim": "five_hour",
			"anthropic-ratelimit-unified-reset": strconv.FormatInt(time.Now().Add(2*time.Hour).Unix(), 10),
		}},
	})
	defer model.Close()
	s.check(os.Symlink(tools.Require(t, tools.Claude), s.path("bin/claude")))
	env, err := tools.AgentEnv(s.work, model.URL)
	s.check(err)
	s.env = append(s.env, slices.DeleteFunc(env, func(e string) bool { return strings.HasPrefix(e, "PATH=") || strings.HasPrefix(e, "TMPDIR=") })...)
	s.env = append(s.env, "ANTHROPIC_API_KEY=", "CLAUDE_CODE_OAUTH_TOKEN=dummy")
	s.sh("belay init --provider claudecode; belay task add Second")
	b := s.serve("").browse()
	b.press(button("Start a run"))
	b.sees("#working", "the usage limit resets")
	b.sees("h1", "waiting")
	var cost struct{ Total agent.Usage }
	s.decode("belay cost --json", &cost)
	if cost.Total.Dollars() < 0.1 {
		t.Fatalf("Claude Code has reported only $%v", cost.Total.Dollars())
	}
	dollars := fmt.Sprintf("$%.2f", cost.Total.Dollars())
	b.sees("#last-run .figure", dollars)
	b.sees("#last-run .outcomes li", dollars)
	b.looks("limit")
	b.press(button("Stop now"))
	b.sees("h1", "idle")
	b.open("/tasks/1")
	b.sees("#spend", dollars)
}

func TestAPullRequestInTheBrowser(t *testing.T) {
	suite.FullOnly(t)
	onEachForge(t, func(s team) {
		s.labelled("Fix the parser", "It is broken.")
		s.watch("", 0, "agent review")
		b := s.serve("").browse()
		b.sees("#needs", "Fix the parser")
		b.until(`document.querySelector("#needs .button").href.includes("/pull")`)
		b.looks("pull-request")
		b.open("/tasks/1")
		b.sees("#head", "pull request #2: open")
	})
}
