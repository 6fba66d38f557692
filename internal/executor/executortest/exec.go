package executortest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/executor"
)

func execReports(t *testing.T, s Subject) {
	r := begin(t, s, "", "")
	exit, output := r.exec(r.Command(`echo out; echo err >&2; cat; printf '\377\0'; head -c 1000000 /dev/zero; printf end; exit 42`))
	equal(t, "the exit", exit, executor.Exit{Code: 42})
	if want := "out\nerr\n\xff\x00" + strings.Repeat("\x00", 1e6) + "end"; output != want {
		t.Errorf("the output has %d bytes, want %d: %.40q", len(output), len(want), output)
	}
	unlimited := r.Command("kill -9 $$")
	unlimited.Timeout = 0
	if exit, _ = r.exec(unlimited); exit.Passed() || exit.TimedOut != 0 {
		t.Errorf("a command without a timeout, which killed itself, %s", exit)
	}
}

func execKnowsItsTask(t *testing.T, s Subject) {
	r := begin(t, s, "", "")
	r.Tree.Sh("echo staged >tracked; git add tracked; echo untracked >new")
	r.prints(`echo $BELAY_TASK_ID $BELAY_ATTEMPT $BELAY_TURN $BELAY_ROLE; cat "$BELAY_PROJECT/.git/HEAD" >/dev/null; `+
		`git branch --show-current; git status --short; echo made >made`, "7 2 3 coder\n"+Branch+"\nM  tracked\n?? new\n")
	r.holds("cat made new; git status --short; rm new; git commit -qm outside", "made\nuntracked\nM  tracked\n?? made\n?? new")

	byHand := r.Command(`echo "task ${BELAY_TASK_ID-none}"; git log -1 --format=%s; ls`)
	byHand.TaskID = 0
	_, output := r.exec(byHand)
	equal(t, "the output of a person's command", output, "task none\noutside\nmade\ntracked\n")
}

func execTimesOut(t *testing.T, s Subject) {
	r, sleep := begin(t, s, "", ""), newSleeper()
	command := r.Command("echo begun; " + string(sleep))
	command.Timeout = 2 * time.Second
	exit, output := r.exec(command)
	equal(t, "the limit that it ran into", exit.TimedOut, command.Timeout)
	contains(t, "the output", output, "begun\n")
	equal(t, "that it still runs", sleep.running(t), false)
}

func execIsCancelled(t *testing.T, s Subject) {
	r, sleep, seen := begin(t, s, "", ""), newSleeper(), &recorder{}
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("the user said stop")
	var err error
	// The output comes while the command runs.
	meanwhile(t, func() bool { return seen.String() == "begun\n" && sleep.running(t) }, func() { cancel(cause) }, func() {
		_, err = r.Exec(ctx, r.Command("echo half >made; echo begun; "+string(sleep)), seen)
	})
	if !errors.Is(err, cause) {
		t.Errorf("the error is %v, want the context's cause", err)
	}
	equal(t, "that it still runs", sleep.running(t), false)

	if _, err = r.Exec(ctx, r.Command("echo late >made"), seen); !errors.Is(err, cause) {
		t.Errorf("after the cancellation the error is %v, want its cause", err)
	}
	r.holds("cat made", "half")
}

func execLeavesNothing(t *testing.T, s Subject) {
	r, sleep := begin(t, s, "", ""), newSleeper()
	r.prints(string(sleep)+" & setsid sh -c 'touch away; exec "+string(sleep)+"' & until test -e away; do sleep 0.05; done", "")
	equal(t, "that one still runs", sleep.running(t), false)
}

func execHoldsPushes(t *testing.T, s Subject) {
	r := begin(t, s, "", "")
	_, output := r.exec(r.Command("git commit -qm pushed --allow-empty; git push origin HEAD:main"))
	contains(t, "what git said", output, "held")
	r.holds("git log -1 --format=%s; git ls-remote origin main", "pushed\n"+string(r.Base)+"\trefs/heads/main")
}
