package e2e

import (
	"os"
	"strings"
	"testing"
)

// trial is a scene with the review gate on, and a remote that logs each ref it receives.
type trial struct{ scene }

// pushesWork commits a line that names its turn, and pushes.
const pushesWork = `
	echo "work $BELAY_TASK_ID.$BELAY_ATTEMPT.$BELAY_TURN" >>a.txt; git add a.txt; git commit -qm work
	git push || true`

// pushesOnce has nothing to add in a later turn or attempt.
const pushesOnce = `if [ ! -e a.txt ]; then ` + pushesWork + `; fi`

// answering is a reviewer that keeps its nth prompt as $WORK/review.n and runs
// the nth line of $WORK/answers, or the last.
const answering = `
	echo review >>"$WORK/calls"; n=$(grep -c review "$WORK/calls"); cat >"$WORK/review.$n"
	verdict() { printf '{"verdict": "%s", "summary": "opinion %s", "findings": [%s]}\n' "$1" $n "$2"; }
	finding() { printf '{"severity": "%s", "file": "a.txt", "line": 1, "message": "flaw %s"}' "$1" $n; }
	approve() { verdict approve ""; }
	reject() { verdict request_changes "$(finding major)"; }
	outage() { echo 'out of quota' >&2; exit 1; }
	eval "$(head -n $n "$WORK/answers" | tail -n 1)"`

// newTrial's agent keeps its nth prompt as $WORK/prompt.n, runs the script and says TASK_DONE.
func newTrial(t *testing.T, mode, script string, answers ...string) trial {
	t.Helper()
	s := trial{newScene(t, `echo agent >>"$WORK/calls"; cat >"$WORK/prompt.$(grep -c agent "$WORK/calls")"
		`+script+"\necho TASK_DONE")}
	s.check(os.WriteFile(s.path("reviewer"), []byte(answering), 0o644))
	s.answers(answers...)
	s.sh(`git init -qb main --bare ../remote.git; git remote add origin "$WORK/remote.git"; git push -qu origin main
		printf '#!/bin/sh\ncat >>../received\n' >../remote.git/hooks/post-receive; chmod +x ../remote.git/hooks/post-receive
		touch ../received ../calls; belay review gate --enable --command 'sh -e $WORK/reviewer' --mode ` + mode)
	return s
}

func (s trial) answers(lines ...string) {
	s.check(os.WriteFile(s.path("answers"), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}

// ends requires an exit code of the script, and a match in all that it prints.
func (s trial) ends(code int, script, pattern string) {
	s.Helper()
	stdout, stderr := s.start(script).exits(code)
	s.matches(stderr+stdout, pattern)
}

func (s trial) shows(script, pattern string) {
	s.Helper()
	s.matches(s.sh(script), pattern)
}

// called requires that the agent and the reviewer ran in this order.
func (s trial) called(order string) {
	s.Helper()
	s.prints("xargs <../calls", order+"\n")
}

// unpublished requires that the remote has only its first commit, tree and file.
func (s trial) unpublished() {
	s.Helper()
	s.prints(`cat ../received; cd ../remote.git; git for-each-ref --format='%(refname) %(subject)'
		git cat-file --batch-all-objects --batch-check | grep -c .`, "refs/heads/main start\n3\n")
}

// published requires that one push took the remote's main to commit.
func (s trial) published(commit string) {
	s.Helper()
	s.prints(`cut -d ' ' -f 2,3 ../received`, s.sh("echo $(git rev-parse "+commit+") refs/heads/main"))
	s.prints("git rev-parse origin/main", s.sh("git -C ../remote.git rev-parse main"))
}

// reviewedOnce requires exactly one review event.
func (s trial) reviewedOnce() {
	s.Helper()
	if events := s.sh("belay events --json"); strings.Count(events, `"type":"review"`) != 1 {
		s.Errorf("want one review event in:\n%s", s.sh("belay events"))
	}
}

// reviewIs requires fields of task 1's review.
func (s trial) reviewIs(want map[string]string) {
	s.Helper()
	var shown struct{ Review jsonObject }
	s.decode("belay task show 1 --json", &shown)
	s.has(shown.Review, want)
}

// refuseAtRemote has the remote turn pushes down until $WORK/open exists.
func (s trial) refuseAtRemote() {
	s.sh(`cd ../remote.git/hooks; printf '#!/bin/sh\ntest -e ../open || { echo closed for the night; exit 1; }\n' >pre-receive; chmod +x pre-receive`)
}
