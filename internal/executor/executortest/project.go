package executortest

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// Branch is the task's branch, whose target is main.
const Branch = "belay/task-7-greet"

// testTimeout bounds what should take a moment.
const testTimeout = 2 * time.Minute

// Project is a repository with a remote, and a worktree for task 7.
type Project struct {
	Root, Tree         *gittest.Repo
	Checkout, Worktree *git.Repo
	Base               git.OID
	Saving             work.Saving
	// Policy is the content of sandbox.yaml.
	Policy string
	// Agent is the script that WORK will run.
	Agent agent.Config

	t *testing.T
}

// NewProject makes a project whose only file is "tracked".
func NewProject(t *testing.T, sandboxYAML string) *Project {
	t.Helper()
	p := &Project{t: t, Root: gittest.New(t), Saving: work.Saving{Under: salvage.Checkpoints + "task-7/", Every: time.Hour, MaxFile: 1 << 20}}
	p.SetPolicy(sandboxYAML)
	p.Base = git.OID(p.Root.Sh(`echo .belay/ >.git/info/exclude; echo base >tracked; git add tracked; git commit -qm base
		git init -q --bare --template= ../origin.git; git remote add origin "$(dirname "$PWD")/origin.git"; git push -qu origin main
		git worktree add -qb ` + Branch + ` .belay/worktrees/1; git rev-parse HEAD`))
	p.Tree = p.Root.In(".belay/worktrees/1")
	var err error
	p.Checkout, err = git.Open(t.Context(), p.Root.Dir)
	must(t, err)
	p.Worktree, err = git.Open(t.Context(), p.Tree.Dir)
	must(t, err)
	return p
}

// SetPolicy writes sandbox.yaml.
func (p *Project) SetPolicy(content string) {
	p.Policy = content
	p.Root.Write(policy.File, content)
}

// Command returns line as the task's check command.
func (p *Project) Command(line string) executor.Command {
	return executor.Command{Line: line, Project: p.Root.Dir, Dir: p.Tree.Dir, TaskID: 7, Attempt: 2, Turn: 3, Timeout: testTimeout, Hold: p.hold()}
}

func (p *Project) hold() *hold.Spec {
	return &hold.Spec{Dir: text.Raw(p.Root.Path(".git/belay/hold")), Workspace: p.Worktree.Top, Own: p.Worktree}
}

// trial is an executor at work on a project.
type trial struct {
	*Project
	executor.Executor
}

func begin(t *testing.T, s Subject, sandboxYAML, script string) trial {
	t.Helper()
	p := NewProject(t, sandboxYAML)
	if script != "" {
		p.Agent = agent.Config{Provider: agent.Command, Command: "set -e\n" + script}
	}
	e, err := s.Open(t, p)
	must(t, err)
	return trial{p, e}
}

func (r trial) exec(command executor.Command) (executor.Exit, string) {
	r.t.Helper()
	var output strings.Builder
	exit, err := r.Exec(r.t.Context(), command, &output)
	must(r.t, err)
	return exit, output.String()
}

// prints runs a line that must pass.
func (r trial) prints(line, want string) {
	r.t.Helper()
	if exit, got := r.exec(r.Command(line)); !exit.Passed() || got != want {
		r.t.Errorf("%s\n%s and printed %q, want %q", line, exit, got, want)
	}
}

// holds checks what a script prints in the worktree, outside the executor.
func (r trial) holds(script, want string) {
	r.t.Helper()
	if got := r.Tree.Sh(script); got != want {
		r.t.Errorf("in the worktree, %s printed %q, want %q", script, got, want)
	}
}

func (r trial) spec() work.Spec {
	r.t.Helper()
	baseline, err := donecheck.Take(r.t.Context(), r.Tree.Dir, nil)
	must(r.t, err)
	return work.Spec{
		TaskID: 7, Attempt: 2, Role: "coder", Project: r.Root.Dir, Dir: r.Tree.Dir, Agent: r.Agent, Brief: "Greet the world.\n",
		Baseline: baseline, Rules: work.Rules{Committed: true}, Hold: r.hold(), Saving: r.Saving, Timeout: testTimeout,
	}
}

func (r trial) work(ctx context.Context, spec work.Spec, seen *recorder) work.Result {
	r.t.Helper()
	result, err := r.Work(ctx, spec, seen)
	must(r.t, err)
	r.t.Logf("WORK ended with %q (%s), notes %q, after:\n%s", result.Reason, result.Why, result.Notes, seen)
	return result
}

// saved checks a file in the result's snapshot, through its ref.
func (r trial) saved(result work.Result, name, want string) {
	r.t.Helper()
	if len(result.Saved) != 1 || result.Unsaved || result.Saved[0].Ref == "" {
		r.t.Fatalf("the work is on no ref: %+v", result.Saved)
	}
	r.holds("git vault show "+string(result.Saved[0].Ref)+":"+name, want)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

func contains(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s lacks %q:\n%s", what, want, got)
	}
}

// Needs describes a sandbox for the project.
func (p *Project) Needs(kind task.Executor, commands ...string) sandbox.Needs {
	return sandbox.Needs{Dir: statedir.Dir{Root: p.Root.Dir}, Checkout: p.Checkout, Kind: kind, Agent: p.Agent, Commands: commands}
}

// Mirror opens the executor as a run does.
func (p *Project) Mirror(s *sandbox.Sandbox) (*sandbox.Mirror, error) {
	p.t.Cleanup(func() { must(p.t, (&box.Box{Dir: sandbox.BoxOf(p.Tree.Dir)}).Discard(context.Background())) })
	return s.Mirror(sandbox.MirrorSpec{
		Worktree: p.Worktree, Branch: Branch, Targets: []string{"main"}, Saving: p.Saving,
		Terms:  wire.Terms{Base: p.Base, MaxFile: p.Saving.MaxFile},
		Extras: func() (git.Ref, []git.OID) { return "", nil },
		Remote: func() git.OID { return "" },
		Note:   func(notes ...string) { p.t.Log("note:", notes) },
		Door: func() salvage.Door {
			return salvage.Door{
				Request: salvage.Request{Subject: "test", MaxFile: p.Saving.MaxFile}, Scope: salvage.Scope{Run: 1, Task: 7},
				Trash: salvage.NewTrash(s.Dir.TrashDir()), Record: func(salvage.Snapshot, []salvage.Gap) error { return nil },
			}
		},
	})
}
