package e2e

import (
	"os"
	"testing"

	"github.com/belay-run/belay/internal/testkit/engines"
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
	s := newScene(t, dayAgent)
	engines.RequireBubblewrap(t)
	s.check(os.WriteFile(s.path("reviewer"), []byte(dayReviewer), 0o644))
	s.sh(`belay init --command "sh -e $WORK/agent"`)
	b := s.serve("").browse()
	b.sees("#needs", "Nothing needs you")

	for _, step := range [][2]string{{"#pushed", "true,true"}, {"#committed", "false,false"}, {"#committed", "true,true"}, {"#pushed", "true,false"}} {
		b.press(step[0])
		b.until(`[...document.querySelectorAll(".badge")].map(e => e.ariaPressed).join() === "` + step[1] + `"`)
	}

	b.press("#gate-card")
	b.press("#gate [name=enabled]")
	b.types("#gate [name=command]", "sh "+s.path("reviewer"))
	b.types("#gate [name=mode]", "block")
	b.looks("gate")
	b.press("#gate .primary")
	b.sees("#gate-card", "command · block")

	b.press("#start")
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
	b.sees("#reproduction", "IDENTICAL")
	b.looks("done")
	b.gives("GET /api/reproductions/1", "", 200, `"verdict":"IDENTICAL"`)
	b.press("a.aside")
	b.sees(".tall #transcript", "thinking "+markup)
	b.looks("transcript")

	b.open("/")
	b.sees("#head:has(#start:disabled)", "No task is waiting")
	b.looks("idle")
	b.open("/tasks")
	b.press("[data-open=add]")
	b.types("#add [name=title]", markup+"\r")
	b.sees("#list", markup)
	b.open("/")
	b.press("#start")
	b.sees("#needs", "review rejected")
	b.press("#needs .button")
	b.sees(".file summary", markup)
	b.sees(".diff tr:has(+ .note)", "secret "+markup)
	b.sees(".diff .note", "Remove "+markup)
	b.looks("rejected")

	s.await("belay status | grep -q 'State: idle'")
	s.sh("belay task set-aside 2; belay task add 'Crash on the way'; ! belay run --task 3")
	s.bill(1, 0.4, 0.02)
	s.bill(2, 1.3)
	s.bill(3, 0.11)
	b.open("/")
	b.sees("#charts", "$1.83")
	b.looks("overview")
	b.press("#needs a[href*=decisions]")
	b.sees(".diff", "half "+markup)
	b.looks("decision")
	b.press("[value=recover]")
	b.sees("#question", "answered: recover")
	s.prints("belay decision list --json", "[]\n")

	b.open("/saved")
	b.looks("saved")
	b.press("#refs a")
	b.sees(".diff", markup)
	b.looks("snapshot")
	for _, page := range []string{"tasks", "events", "tokens"} {
		b.open("/" + page)
		b.looks(page)
	}
	b.open("/events?task=3")
	b.until(`/^[\d:]+\s+#3\s+added: Crash on the way$/.test(document.querySelector(".events tr:last-child").innerText)`)
	b.open("/tokens")
	b.press("[data-open=create]")
	b.press("#create .primary")
	b.sees("#issued", "belay_")
	b.press(".who button")
	b.sees("h1", "Sign in")
	b.looks("sign-in")
}
