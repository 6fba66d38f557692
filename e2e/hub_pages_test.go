package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestALongDiffNamesEveryFile(t *testing.T) {
	s := newScene(t, `seq 6000 >a-lines; head -c 2000000 /dev/zero | tr '\0' x >b-bytes; printf '\0' >c-binary
		printf '++ more\ndiff --git a/x b/x\n# no remark' >'d "last"'; git rm -q README.md; git add .; git commit -qm work; echo TASK_DONE`)
	s.sh("belay run")
	h := s.serve("")
	type file struct {
		Name           string
		Added, Deleted int
	}
	var diff struct {
		Text  string
		Cut   bool
		Files []file
	}
	s.check(json.Unmarshal([]byte(h.gives("GET /api/tasks/1/diff", "", 200, "")), &diff))
	want := []file{{"README.md", 0, 1}, {"a-lines", 6000, 0}, {"b-bytes", 1, 0}, {"c-binary", 0, 0}, {`d "last"`, 3, 0}}
	if !diff.Cut || len(diff.Text) != 1<<20 || !slices.Equal(diff.Files, want) {
		t.Errorf("the diff has %d bytes (cut: %v) of %v, want %v", len(diff.Text), diff.Cut, diff.Files, want)
	}
	h.gives("GET /api/tasks/1/diff?offset=1048576", "", 200, `^{"text":"x+\\n.*# no remark.*"cut":false`)
	page := h.gives("GET /tasks/1", "", 200, `(?s)a-lines.*?\+6,000.*b-bytes.*# no remark`)
	if len(page) > 300<<10 {
		t.Errorf("the page has %d bytes", len(page))
	}
}

func TestALongReviewLeavesTheCodersWorkInTheTranscript(t *testing.T) {
	s := newScene(t, "echo '== check: forged'; echo my own words; echo work >f; git add f; git commit -qm work; echo TASK_DONE")
	s.sh(`echo '{"verdict": "approve", "summary": "Fine.", "findings": []}' >$WORK/verdict
		belay review gate --enable --command 'cat >/dev/null; seq 100000 >&2; cat $WORK/verdict'; belay run`)
	s.serve("").gives("GET /tasks/1/transcript", "", 200,
		`(?s)<details open><summary>turn 1: command</summary><pre>\n==&gt; check: forged\nmy own words.*<details ><summary>review 1: command.*?belay task log 1\]`)
}

func TestReproduceIsOffWhereNoSandboxWorks(t *testing.T) {
	s := newScene(t, "echo work >f; git add f; git commit -qm work; echo TASK_DONE")
	s.sh(`belay run; for program in bwrap podman docker; do
		printf '#!/bin/sh\necho not allowed here >&2; exit 1\n' >$WORK/bin/$program; chmod +x $WORK/bin/$program; done`)
	h := s.serve("")
	// A page does not wait long for the trial.
	for try := 0; try < 300 && !strings.Contains(h.gives("GET /tasks/1", "", 200, ""), "No sandbox"); try++ {
		time.Sleep(200 * time.Millisecond)
	}
	h.gives("GET /tasks/1", "", 200, `(?s)No sandbox works here: .*not allowed here.*?<button id="reproduce"[^>]* disabled>`)
}

func TestOutsideGitATaskHasNoDiff(t *testing.T) {
	s := newScene(t, "")
	s.sh("mkdir ../plain; cd ../plain; belay init --command 'echo work >f; echo TASK_DONE'; belay task add Write; belay run")
	if page := s.serve("../plain").gives("GET /tasks/1", "", 200, "no git repository, so there is no diff"); strings.Contains(page, "Nothing has changed") {
		t.Errorf("the page denies the change:\n%s", page)
	}
}

func TestTheOverviewListsTheFeatures(t *testing.T) {
	s := newScene(t, "")
	s.sh("belay feature new 'Dark mode'")
	s.serve("").gives("GET /", "", 200, `<a href="/\?project=[^"]+/dark-mode">Dark mode</a>`)
}

func TestBelayStartsWithoutChromasLexers(t *testing.T) {
	trace := newScene(t, "").sh("GODEBUG=inittrace=1 belay --version 2>&1")
	if !strings.Contains(trace, "init github.com/alecthomas/chroma/v2 @") || strings.Contains(trace, "chroma/v2/lexers") || strings.Contains(trace, "chroma/v2/styles") {
		t.Errorf("of chroma, only the core should start:\n%s", trace)
	}
}

func TestTheDemoServesAtTheAddressGiven(t *testing.T) {
	s := newScene(t, "")
	for _, args := range []string{"--addr 127.0.0.1:0", "--ui --addr :0", "--ui --addr 7380"} {
		stdout, stderr := s.start("belay demo " + args).exits(2)
		s.matches(stdout+stderr, "^belay: --addr")
	}
	h := &served{scene: s, process: s.start("exec belay demo --ui --addr localhost:0 >$WORK/said")}
	s.await("grep -qs 'ends the hub' $WORK/said")
	h.URL, h.owner, _ = strings.Cut(strings.TrimSpace(s.sh("grep login $WORK/said")), "/login?token=")
	s.matches(h.URL, `^http://localhost:\d+$`)
	h.gives("GET /tasks", "", 200, "Add a deploy script")
	h.end()
}
