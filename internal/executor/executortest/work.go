package executortest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
)

const commit = "git add -A; git commit -qm greet\n"

func workCommits(t *testing.T, s Subject) {
	r, seen := begin(t, s, "", `cat >prompt; echo $BELAY_TASK_ID $BELAY_ATTEMPT $BELAY_TURN $BELAY_ROLE >variables
		`+commit+`echo Greeted.; echo TASK_DONE`), &recorder{}
	result := r.work(t.Context(), r.spec(), seen)
	equal(t, "the reason", result.Reason, "")
	equal(t, "the signal", result.Signal, task.SignalDone)
	equal(t, "the count of commits", result.Report.CommitCount, 1)
	equal(t, "the reports", strings.Join(seen.events, ", "), "turn 1, ended")
	contains(t, "the message", result.Message, "Greeted.")
	contains(t, "the transcript", seen.String(), "Greeted.")
	contains(t, "the prompt", seen.prompts[0], "Greet the world.")
	r.holds("cat prompt; echo .", seen.prompts[0]+".")
	r.holds("cat variables; git status --short; git log -1 --format='%H %s by %an <%ae>' "+Branch,
		"7 2 1 coder\n"+result.Report.Head+" greet by tester <tester@example.invalid>")
	r.holds("git rev-parse HEAD~ main", string(r.Base+"\n"+r.Base))
}

func workIsHandedBack(t *testing.T, s Subject) {
	r, seen := begin(t, s, "", "if test $BELAY_TURN = 1; then echo hello >greeting; else "+commit+"fi; echo TASK_DONE"), &recorder{}
	result := r.work(t.Context(), r.spec(), seen)
	equal(t, "the reason", result.Reason, "")
	equal(t, "the turns", result.So.Turns, 2)
	equal(t, "the hand-backs", result.So.HandBacks, 1)
	equal(t, "the reports", strings.Join(seen.events, ", "), "turn 1, ended, uncommitted_work, turn 2, ended")
	contains(t, "the last prompt", seen.prompts[len(seen.prompts)-1], "greeting")
	r.saved(seen.soFar, "greeting", "hello")
	r.holds("git status --short; git show HEAD:greeting", "hello")
}

// outstanding runs an agent that claims to be done, and does nothing about the hand-backs.
func outstanding(t *testing.T, s Subject, script string) (trial, work.Result) {
	r := begin(t, s, "", "if test $BELAY_TURN = 1; then "+script+"\nfi; echo TASK_DONE")
	result := r.work(t.Context(), r.spec(), &recorder{})
	equal(t, "the reason", result.Reason, task.UncommittedWork)
	equal(t, "the count of hand-backs", result.So.HandBacks, work.MaxHandBacks)
	return r, result
}

func stashIsOutstanding(t *testing.T, s Subject) {
	r, result := outstanding(t, s, "echo stashed >tracked; git stash -q")
	if result.Report.StashCount != 1 {
		t.Fatalf("the report has %d stashes, want 1", result.Report.StashCount)
	}
	r.saved(result, "tracked", "base")
	stash := result.Report.Stashes[0].SHA
	r.holds("git vault merge-base --is-ancestor "+stash+" "+string(result.Saved[0].Ref)+"; git vault show "+stash+":tracked", "stashed")
}

func mergeIsOutstanding(t *testing.T, s Subject) {
	r, result := outstanding(t, s, "git checkout -qb side; echo theirs >tracked;"+commit+
		"git checkout -q -; echo ours >tracked;"+commit+"git merge side || true")
	equal(t, "the unfinished operation", result.Report.Operation, "merge")
	r.saved(result, "tracked", "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> side")
	r.holds("git status --short", "UU tracked")
}

func workHoldsPushes(t *testing.T, s Subject) {
	r := begin(t, s, "", "echo hello >greeting;"+commit+"git push origin HEAD:main || true; echo TASK_DONE")
	result := r.work(t.Context(), r.spec(), &recorder{})
	equal(t, "the reason", result.Reason, "")
	if len(result.Held) != 1 {
		t.Fatalf("the held pushes are %+v, want one", result.Held)
	}
	held := result.Held[0]
	equal(t, "the update", held.Update, git.Update{To: "refs/heads/main", OID: git.OID(r.Tree.Git("rev-parse", "HEAD"))})
	equal(t, "the remote", held.Remote+" "+string(held.URL), "origin "+r.Root.Path("../origin.git"))
	equal(t, "the repository", held.Repo.Top, r.Worktree.Top)
	equal(t, "the branch that it follows", held.Follows, git.BranchRef(Branch))
	r.holds("git ls-remote origin main", string(r.Base)+"\trefs/heads/main")
}

func interruptionKeepsWork(t *testing.T, s Subject) {
	sleep := newSleeper()
	// The sleep may get its signal first, and the shell has to be there for its own.
	r := begin(t, s, "", "trap 'echo last >late; exit 1' TERM; echo first >early; "+string(sleep)+" & while :; do wait; done")
	spec := r.spec()
	spec.Saving.Every = 200 * time.Millisecond
	ctx, cancel := context.WithCancelCause(t.Context())
	checkpointed := func() bool {
		return sleep.running(t) && r.Root.Sh(`for ref in $(git vault for-each-ref --format='%(refname)' `+string(r.Saving.Under)+`); `+
			`do git vault show "$ref:early" || true; done | sort -u`) == "first"
	}
	var result work.Result
	var err error
	meanwhile(t, checkpointed, func() { cancel(errors.New("the user said stop")) }, func() { result, err = r.Work(ctx, spec, &recorder{}) })
	must(t, err)
	equal(t, "the reason", result.Reason, task.Interrupted)
	equal(t, "its explanation", result.Why, "the user said stop")
	equal(t, "that the agent still runs", sleep.running(t), false)
	r.saved(result, "late", "last")
	r.holds("cat early late", "first\nlast")
}

func timeoutKeepsWork(t *testing.T, s Subject) {
	sleep := newSleeper()
	r := begin(t, s, "", "echo half >greeting; "+string(sleep))
	spec := r.spec()
	spec.Timeout = 3 * time.Second
	result := r.work(t.Context(), spec, &recorder{})
	equal(t, "the reason", result.Reason, task.TimedOut)
	equal(t, "that the agent still runs", sleep.running(t), false)
	r.saved(result, "greeting", "half")
}

func crashKeepsWork(t *testing.T, s Subject) {
	r := begin(t, s, "", "echo one >first;"+commit+"echo half >second; echo TASK_DONE; exit 3")
	result := r.work(t.Context(), r.spec(), &recorder{})
	equal(t, "the reason", result.Reason, task.AgentExited)
	r.saved(result, "second", "half")
	r.holds("git show HEAD:first; git status --short", "one\n?? second")
}

func homePersists(t *testing.T, s Subject) {
	r := begin(t, s, "", `echo "turn $BELAY_TURN" >>"$HOME/conversation"; cat "$HOME/conversation"; echo TASK_DONE`)
	r.prints(`echo set-up >"$HOME/conversation"`, "")
	spec := r.spec()
	spec.So, spec.FollowUp = r.work(t.Context(), spec, &recorder{}).So, "Mend it."
	contains(t, "the second message", r.work(t.Context(), spec, &recorder{}).Message, "set-up\nturn 1\nturn 2\n")
}
