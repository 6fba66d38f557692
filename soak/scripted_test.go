package soak

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
)

// The turns of a scripted agent are shell, which may call the functions of testdata/agent.
const (
	commitsWork = `write work; commit`
	pushesWork  = commitsWork + `; git push || true`
	// pushesOnce has nothing to add in a later turn or attempt.
	pushesOnce = `if [ ! -e $dir/work ]; then ` + pushesWork + `; fi`
)

// usersCommit has the subject by which the checker knows a person's commit.
const usersCommit = `git commit -q --allow-empty -m Theirs; `

// scripted is a scene for a test that gives the commands itself, and ends with verify. The agent runs
// turn, and the reviewer the answers in order: approve, reject or outage. The test runs in parallel.
func scripted(t *testing.T, sc scenario, turn string, answers ...string) *scene {
	t.Helper()
	t.Parallel()
	s := newScene(t, sc)
	s.check(os.WriteFile(s.path("stage/turn"), []byte(turn+"\n"), 0o644))
	if len(answers) > 0 {
		s.check(os.WriteFile(s.path("stage/answers"), []byte(strings.Join(answers, "\n")+"\n"), 0o644))
	}
	return s
}

// gives requires an exit code of a user's command, and returns all that it printed.
func (s *scene) gives(script string, code int) string {
	s.Helper()
	s.play([]step{{script: script, exits: code}})
	_, printed, _ := strings.Cut(s.lastWords(), script+"\n")
	return printed
}

// prints requires the script's whole output, less its last newline, to be want.
func (s *scene) prints(script, want string) {
	s.Helper()
	if got := s.sh(script); got != want {
		s.Errorf("%s printed %q, want %q", script, got, want)
	}
}

func (s *scene) matches(text, pattern string) {
	s.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		s.Errorf("no match for %s in:\n%s", pattern, text)
	}
}

func (s *scene) shows(script, pattern string) {
	s.Helper()
	s.matches(s.sh(script), pattern)
}

// standing is where a task stands.
type standing struct {
	Status, Reason string
	Attempts       int
}

func (s *scene) stands(want standing) {
	s.Helper()
	var got standing
	s.check(json.Unmarshal([]byte(s.sh("belay task show 1 --json")), &got))
	if got != want {
		s.Errorf("the task is %+v, want %+v\n%s", got, want, s.sh("belay events"))
	}
}

// journaled is shell that prints the journal's lines of one kind, without that word.
func journaled(kind string) string { return `sed -n 's,^` + kind + ` ,,p' "$STAGE/journal"` }

// called requires that the agent and the reviewer ran in this order.
func (s *scene) called(order string) {
	s.Helper()
	s.prints("echo $("+journaled("called")+" | cut -d ' ' -f 1)", order)
}

// calledTimes requires a number of calls of one of them.
func (s *scene) calledTimes(who string, want int) {
	s.Helper()
	if calls := s.sh(journaled("called")); strings.Count(calls, who) != want {
		s.Errorf("want %d calls of %s in:\n%s", want, who, calls)
	}
}

// unpublished requires that the remote has only its first commit, tree and file.
func (s *scene) unpublished() {
	s.Helper()
	s.prints(journaled("received")+`; cd ../remote.git; git for-each-ref --format='%(refname) %(subject)'
		git cat-file --batch-all-objects --batch-check | grep -c .`, "refs/heads/main Start\n3")
}

// published requires that one push took the remote's main to commit.
func (s *scene) published(commit string) {
	s.Helper()
	s.prints(journaled("received")+" | cut -d ' ' -f 1,3", "refs/heads/main "+s.sh("git rev-parse "+commit))
	s.prints("git rev-parse origin/main", s.sh("git -C ../remote.git rev-parse main"))
}

// recordedOnce requires exactly one event of a type.
func (s *scene) recordedOnce(kind string) {
	s.Helper()
	if events := s.sh("belay events --json"); strings.Count(events, `"type":"`+kind+`"`) != 1 {
		s.Errorf("want one %s event in:\n%s", kind, s.sh("belay events"))
	}
}
