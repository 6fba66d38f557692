package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// Starting git is most of what a task costs in a small repository, and a status most of it in a large one.
func TestGitProcessesPerTask(t *testing.T) {
	const most, statuses = 25, 2
	s := newScene(t, `echo "$BELAY_TASK_ID" >>README.md; git commit -qam work; git push -q || true; echo TASK_DONE`)
	s.sh(`git clone -q --bare . ../remote.git; git remote add -f origin ../remote.git; git branch -u origin/main
		belay require-committed pushed
		belay review gate --enable --command "echo '{\"verdict\": \"approve\", \"summary\": \"Fine.\", \"findings\": []}'"
		belay run`)
	one := s.gitCalls("belay task add One")
	two := s.gitCalls("belay task add One; belay task add Two")
	s.prints("git -C ../remote.git rev-list --count main", "5\n")
	if n := len(two) - len(one); n > most {
		t.Errorf("a task starts git %d times, want at most %d; a run of one task made these calls:\n%s", n, most, strings.Join(one, "\n"))
	}
	if n := len(slices.DeleteFunc(one, func(call string) bool { return !strings.Contains(call, " status ") })); n != statuses {
		t.Errorf("a task takes %d statuses, want %d", n, statuses)
	}
}

// gitCalls lists what belay and its remote helper ask of git in the run that follows before.
func (s scene) gitCalls(before string) (calls []string) {
	s.Helper()
	trace := s.sh("{ " + before + `; } >&2; rm -f ../trace; GIT_TRACE2_EVENT=$WORK/trace belay run >&2; grep '^{"event":"start"' ../trace`)
	for line := range strings.Lines(trace) {
		var start struct{ Argv []string }
		s.check(json.Unmarshal([]byte(line), &start))
		// Unlike belay, neither the agent nor git itself gives git an option before the command.
		if start.Argv[0] == "git" && strings.HasPrefix(start.Argv[1], "-") {
			calls = append(calls, strings.Join(start.Argv, " "))
		}
	}
	return calls
}
