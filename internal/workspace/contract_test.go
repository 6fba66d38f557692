package workspace_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/executor/executortest"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/testkit/projecttest"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
)

func TestMain(m *testing.M) { executortest.Main(m) }

// subject is an open workspace, with a project in which the user has an uncommitted file.
type subject struct {
	*projecttest.Project
	workspace.Workspace
	t    *testing.T
	a    *attempt.Attempt
	mode task.RunMode
}

func open(t *testing.T, mode task.RunMode) subject {
	s := subject{Project: projecttest.New(t, "true"), t: t, mode: mode}
	s.Write("mine", "the user's\n")
	s.a = s.Attempt()
	s.Must(workspace.NewManager(mode, "main", "").Begin(t.Context(), s.Home, s.a.Task, mode.Isolation, func(open workspace.Opener) (err error) {
		if s.Workspace, err = open(t.Context(), s.a); err != nil {
			return err
		}
		return s.Baseline(t.Context())
	}))
	s.Must(s.Started(t.Context()))
	s.Must(s.a.SaveWith(t.Context(), func(t *record.Task) { t.Work = record.Work{Open: s.checked(), Base: s.a.Base()} },
		func(*store.Tx, *record.Task) error { return nil }))
	return s
}

// checked reports whether the workspace can tell whose change is whose.
func (s subject) checked() bool { return s.mode.Isolation != task.SharedTree }

// run runs a command in the workspace, and returns what it printed.
func (s subject) run(line string) string {
	s.t.Helper()
	command := s.a.Command(line, time.Minute)
	command.Hold = s.a.Hold
	var output strings.Builder
	if exit, err := s.Exec(s.t.Context(), command, &output); err != nil || !exit.Passed() {
		s.t.Fatalf("%s: %s (%v)\n%s", line, exit, err, &output)
	}
	s.Must(s.a.Inspect(s.t.Context()))
	return strings.TrimSpace(output.String())
}

// end leaves and closes the workspace as the pipeline does.
func (s subject) end(end attempt.End) workspace.Left {
	left := s.Leave(s.t.Context(), end)
	s.a.Task.Work.Open = !end.Status.Finished() && s.a.Result.Report.Changed()
	s.Close(s.t.Context())
	return left
}

func (s subject) equal(what, got, want string) {
	s.t.Helper()
	if strings.TrimSpace(got) != want {
		s.t.Errorf("%s is %q, want %q", what, got, want)
	}
}

var contract = map[string]func(subject){
	"commands find the project's files, and their changes are in the attempt's directory": func(s subject) {
		s.equal("the tracked file", s.run("cat tracked; echo made >made"), "committed")
		s.equal("the new file", gittest.At(s.t, s.a.Dir).Sh("cat made"), "made")
	},
	"only the task's own changes are blamed on it": func(s subject) {
		s.run("echo made >made")
		if s.a.Blames("mine") || s.a.Blames("made") != s.checked() {
			s.t.Errorf("the task is blamed for %+v", s.a.Result.Carry)
		}
	},
	"a commit is on the task's own branch if it has one, and not yet on the target": func(s subject) {
		s.run("git commit -qm work --allow-empty")
		s.equal("the last commit", s.Git("log", "-1", "--format=%s", cmp.Or(s.a.Place.Branch, "main")), "work")
		if s.a.Place.Target != "" {
			s.equal("the target's last commit", s.Git("log", "-1", "--format=%s", s.a.Place.Target), "first")
		}
	},
	"a held push is listed, and not sent": func(s subject) {
		s.a.Hold = &hold.Spec{Dir: s.a.HoldDir(), Workspace: text.Raw(s.a.Dir), Own: s.a.Repo}
		s.run("git commit -qm work --allow-empty; ! git push -q origin HEAD:main")
		held, err := s.Pushes(s.t.Context())
		if s.Must(err); len(held) != 1 || held[0].To != "refs/heads/main" {
			s.t.Errorf("the held pushes are %+v", held)
		}
		s.equal("the remote's last commit", s.Remote.Git("log", "-1", "--format=%s", "main"), "first")
	},
	"unfinished work stays where the next attempt finds it": func(s subject) {
		s.run("echo half >half")
		left := s.end(attempt.Stopf(task.UncommittedWork, "not committed"))
		s.equal("the file", gittest.At(s.t, cmp.Or(string(left.Worktree), s.Dir)).Sh("cat half"), "half")
	},
	"a task that changed nothing leaves the checkout as it was": func(s subject) {
		s.run("true")
		if left := s.end(attempt.End{Status: task.Skipped}); left.Worktree != "" || left.Pause != nil {
			s.t.Errorf("it leaves %+v", left)
		}
		s.equal("the checkout", s.Sh("git branch --format='%(HEAD)%(refname:short)' --list; git status --short; cat mine"), "*main\n?? mine\nthe user's")
		s.equal("the locked worktrees", s.Sh("git worktree list --porcelain | grep -c ^locked || true"), "0")
	},
	"after a kill the work is found again from the store alone": func(s subject) {
		s.run("echo half >half")
		ctx := s.t.Context()
		rows, err := store.Read(ctx, s.Home.Store, (*store.Tx).UnendedAttempts)
		s.Must(err)
		ws, err := workspace.Recover(ctx, attempt.New(s.a.Run, s.a.Settings, s.Task(s.a.Task.ID), rows[0]))
		s.Must(err)
		reading, err := ws.Salvage(ctx)
		s.Must(err)
		if _, found := reading.Trees[0].State.Find("half"); !found {
			s.t.Errorf("it reads %+v", reading.Trees[0].State.Entries)
		}
	},
	"the provenance names the executor": func(s subject) {
		var p record.Provenance
		s.Describe(s.t.Context(), &p)
		if p.Executor != s.mode.Executor || s.Confined() != (p.Executor != task.Host) {
			s.t.Errorf("it ran on the %s, confined: %t", p.Executor, s.Confined())
		}
	},
}

func TestContract(t *testing.T) {
	for name, mode := range map[string]task.RunMode{
		"in place":  {},
		"shared":    {Isolation: task.SharedTree},
		"branch":    {Isolation: task.OwnBranch},
		"worktree":  {Isolation: task.OwnWorktree},
		"sandboxed": {Isolation: task.OwnWorktree, Executor: task.Sandbox},
	} {
		for promise, keeps := range contract {
			t.Run(name+"/"+promise, func(t *testing.T) {
				t.Parallel()
				if mode.Executor == task.Sandbox {
					engines.RequireBubblewrap(t)
				}
				keeps(open(t, mode))
			})
		}
	}
}
