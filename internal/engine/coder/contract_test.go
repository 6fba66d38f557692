package coder_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/engine/coder"
	"github.com/belay-run/belay/internal/executor/executortest"
	"github.com/belay-run/belay/internal/executor/host"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/testkit/projecttest"
	"github.com/belay-run/belay/internal/work"
)

func TestMain(m *testing.M) { executortest.Main(m) }

// recordingGate counts how often it is given the pushes, and answers with err.
type recordingGate struct {
	calls int
	err   error
}

func (g *recordingGate) TakePushes(context.Context, []gate.HeldPush) error {
	g.calls++
	return g.err
}

// subject is a coder whose work is a shell script. In a team, only the coder's role runs that.
type subject struct {
	coder.Coder
	*projecttest.Project
	a    *attempt.Attempt
	gate *recordingGate
}

func open(t *testing.T, kind, script string) subject {
	s := subject{Project: projecttest.New(t, `test "$BELAY_ROLE" != coder || { `+script+`; }; echo TASK_DONE`), gate: &recordingGate{}}
	a := s.Attempt()
	baseline, err := donecheck.TakeIn(t.Context(), a.Repo, a.Dir, nil)
	s.Must(err)
	a.Row.Baseline, a.Rules, a.Origin = baseline, work.Rules{Committed: true}, &record.Provenance{Attempt: 1}
	choice := coder.Kind{Team: kind == "team"}
	if kind == "person" {
		choice.Session = func(ctx context.Context, _ proc.Env) (int, error) {
			exit, err := host.Executor{}.Exec(ctx, a.Command(script, time.Minute), io.Discard)
			return exit.Code, err
		}
	}
	s.a = a
	s.Coder, err = choice.New(t.Context(), a, host.Executor{}, s.gate)
	s.Must(err)
	return s
}

func TestContract(t *testing.T) {
	const commits = "echo work >work; git add work; git commit -qm work"
	for _, kind := range []string{"agent", "team", "person"} {
		run := func(name string, test func(*testing.T)) {
			t.Run(kind+"/"+name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
		run("committed work is finished, and saved", func(t *testing.T) {
			s := open(t, kind, commits)
			s.Must(s.Code(t.Context(), ""))
			if head := strings.TrimSpace(s.Git("rev-parse", "HEAD")); string(s.a.Head()) != head || s.a.Result.Report.CommitCount != 1 {
				t.Errorf("HEAD is %s, and the report is %+v", head, s.a.Result.Report)
			}
			if len(s.a.Result.Saved) != 1 || s.gate.calls == 0 {
				t.Errorf("it has %d snapshots, and gave the gate its pushes %d times", len(s.a.Result.Saved), s.gate.calls)
			}
			if reproducible := s.a.Origin.Commit == s.a.Head(); reproducible == (kind == "person") {
				t.Errorf("the provenance is %+v", s.a.Origin)
			}
		})
		for reason, script := range map[task.Reason]string{task.UncommittedWork: "echo half >half", task.AgentExited: "echo half >half; exit 3"} {
			run("it stops with "+string(reason), func(t *testing.T) {
				s := open(t, kind, script)
				err := s.Code(t.Context(), "")
				if end, _ := errors.AsType[attempt.End](err); end.Reason != reason || end.Why == "" {
					t.Errorf("it ends with %#v", err)
				}
				if !s.a.Blames("half") || s.gate.calls == 0 {
					t.Errorf("it is blamed for %+v, and gave the gate its pushes %d times", s.a.Result.Carry, s.gate.calls)
				}
			})
		}
		run("the gate has the last word", func(t *testing.T) {
			s := open(t, kind, commits)
			s.gate.err = attempt.Stopf(task.ReviewBypassed, "a push got past")
			if end, _ := errors.AsType[attempt.End](s.Code(t.Context(), "")); end.Reason != task.ReviewBypassed {
				t.Errorf("it ends with %#v", end)
			}
		})
		run("nothing runs once the budget is spent", func(t *testing.T) {
			s := open(t, kind, commits)
			s.a.Run.Budget.Limit.USD = 1
			s.Must(s.Home.Update(t.Context(), s.a.Bill(task.Coder, s.a.Row.Agent, agent.Reply{Usage: agent.Usage{USD: new(1.0)}})))
			if end, _ := errors.AsType[attempt.End](s.Code(t.Context(), "")); end.Reason != task.CostLimit || s.Git("ls-files", "work") != "" {
				t.Errorf("it ends with %#v", end)
			}
		})
	}
}
