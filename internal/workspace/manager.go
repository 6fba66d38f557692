package workspace

import (
	"context"
	"errors"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Manager opens the workspaces of one run. It is safe for concurrent use.
type Manager struct {
	mode task.RunMode
	// target is the branch that new tasks are merged into, and proposeFor the one that a pull request will propose it for.
	target, proposeFor string
	// opening lets only a few tasks get their worktrees at a time, so that the first are at work while the others wait for the disk.
	opening *semaphore.Weighted

	mu sync.Mutex
	// usersPaths had changes before the first task in a shared tree began.
	usersPaths map[text.Raw]bool
	starts     map[task.ID]*start
}

// NewManager returns a manager whose new tasks work as mode says.
func NewManager(mode task.RunMode, target, proposeFor string) *Manager {
	return &Manager{
		mode: mode, target: target, proposeFor: proposeFor,
		opening: semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0))), starts: map[task.ID]*start{},
	}
}

// Choose says how t is kept apart from other tasks, and whether it needs the project's directory to itself.
// Unfinished work goes on where it is, whatever this run's mode. overlaps reports whether another task will run beside t.
func (m *Manager) Choose(t *record.Task, overlaps func() (bool, error)) (isolation task.Isolation, exclusive bool, err error) {
	isolation = m.mode.Isolation
	if t.Work.Open {
		isolation = t.Place.Isolation
	} else if t.Proposed.Live() && (t.Proposed.Branch != m.target || !isolation.Merges()) {
		isolation = task.OwnWorktree
	}
	if isolation == task.SharedTree {
		// A task that overlaps with none is checked as usual.
		shares, err := overlaps()
		if shares || err != nil {
			return isolation, false, err
		}
		isolation = task.InPlace
	}
	return isolation, isolation != task.OwnWorktree, nil
}

// Opener opens the workspace of a. If that cannot be made ready, the error is a [*task.Pause].
type Opener func(ctx context.Context, a *attempt.Attempt) (Workspace, error)

// Begin calls begin while no other belay can change the files that t is going to work on.
// isolation is that of a task which has no unfinished work.
func (m *Manager) Begin(ctx context.Context, h *home.Home, t *record.Task, isolation task.Isolation, begin func(Opener) error) error {
	opener := func(yield func()) Opener {
		return func(ctx context.Context, a *attempt.Attempt) (Workspace, error) {
			return m.open(ctx, a, isolation, yield)
		}
	}
	// A worktree that is yet to be made needs no lock.
	if isolation != task.OwnWorktree || t.Place.Worktree != "" {
		return h.WithTree(ctx, func() error { return begin(opener(func() {})) })
	}
	if m.opening.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	yield := sync.OnceFunc(func() { m.opening.Release(1) })
	defer yield()
	return begin(opener(yield))
}

// open keeps this order: ready the sandbox, record the branch's name, make the branch, lock a worktree, set it up.
// The attempt's own record then claims the worktree.
func (m *Manager) open(ctx context.Context, a *attempt.Attempt, isolation task.Isolation, yield func()) (Workspace, error) {
	if err := checkNotBare(ctx, a); err != nil {
		return nil, err
	}
	boxed, err := m.readySandbox(ctx, a)
	if err != nil {
		return nil, err
	}
	if !a.Task.Work.Open && !a.Row.Reopened() {
		if err := m.newPlace(ctx, a, isolation); err != nil {
			return nil, err
		}
	}
	ws := m.build(a, boxed, yield)
	return ws, ws.open(ctx)
}

// ErrGone says that the worktree of a killed attempt has been deleted. The workspace can still be closed.
var ErrGone = errors.New("the task's worktree is gone")

// Recover finds the workspace of a killed attempt again, and ends what that left running in a sandbox.
func Recover(ctx context.Context, a *attempt.Attempt) (Workspace, error) {
	ws := NewManager(task.RunMode{}, "", "").build(a, nil, func() {})
	return ws, ws.recover(ctx)
}

// implementation is a workspace as its manager sees it.
type implementation interface {
	Workspace
	open(ctx context.Context) error
	recover(ctx context.Context) error
}

// build picks the implementation for the attempt's place.
func (m *Manager) build(a *attempt.Attempt, boxed *sandbox.Sandbox, yield func()) implementation {
	onHost := hostDir{a: a}
	switch {
	case a.Place.Executor != task.Host:
		return newSandboxed(newWorktree(a, yield), boxed)
	case a.Place.Isolation == task.OwnWorktree:
		return newWorktree(a, yield)
	case a.Place.Isolation == task.OwnBranch:
		return &onBranch{projectDir: projectDir{onHost}}
	case a.Place.Isolation == task.SharedTree:
		return &shared{projectDir: projectDir{onHost}, manager: m}
	}
	return &inPlace{projectDir: projectDir{onHost}, start: m.startOf(a.Task.ID), returns: !m.mode.OneOff}
}

// newPlace gives up what the task's last place still holds, and chooses the next.
func (m *Manager) newPlace(ctx context.Context, a *attempt.Attempt, isolation task.Isolation) (err error) {
	hadBranch := a.Place.Isolation.Merges()
	if hadBranch && a.Run.Checkout != nil {
		newWorktree(a, nil).release(ctx, a.Place.Worktree, false)
	}
	if hadBranch || isolation.Merges() {
		a.Withdraw() // An approval is for one branch and its target.
	}
	a.Place = record.Place{Isolation: isolation, Executor: m.mode.Executor}
	if !isolation.Merges() {
		return nil
	}
	a.Place.Target, a.Place.ForPullRequest = m.target, m.proposeFor
	if p := a.Task.Proposed; p.Live() {
		a.Place.Target, a.Place.ForPullRequest, a.Place.Remote = p.Branch, p.Base, p.MergeWith.Commit
	}
	if a.Place.Branch, err = a.Run.Checkout.FreeBranch(ctx, a.Task.Branch(a.Home.Dir.Feature())); err != nil {
		return err
	}
	return a.Home.Update(ctx, a.Change(func(t *record.Task) { t.Place = a.Place }))
}

// checkNotBare pauses if something that an earlier task ran has set core.bare, after which no git works in the project.
func checkNotBare(ctx context.Context, a *attempt.Attempt) error {
	checkout := a.Run.Checkout
	if checkout == nil || checkout.GitDir != checkout.CommonDir || !checkout.Exists() {
		return nil
	}
	config, err := checkout.Config(ctx)
	if err != nil || !config.Bool("core.bare", false) {
		return err
	}
	return unready(a, task.RepositoryUnusable, statedir.Unusable(ctx, string(checkout.GitDir)))
}
