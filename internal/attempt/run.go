package attempt

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Run is what the attempts of one run share. It is safe for concurrent use.
type Run struct {
	ID   task.RunID
	Home *home.Home
	// Checkout is the project's own working tree. It is nil in a directory that is no repository.
	Checkout  *git.Repo
	Approvals *approval.Ledger
	// GitConfig is git's settings as the run began, before any agent could change them.
	GitConfig git.Config
	// Fence confines what runs on the host.
	Fence *fence.Fence
	// TaskTimeout bounds the agent's time in one attempt, and CostLimit the run's spending in dollars. Zero is no bound.
	TaskTimeout time.Duration
	CostLimit   float64
	// Attended says that a person's session stands in for the agent.
	Attended bool
	// LogLine is a line that the front end has printed. A file that has it is belay's log, and no agent's work.
	LogLine string
	// Observe, if set, is told what each task is doing.
	Observe func(Progress)

	mu      sync.Mutex
	usd     *float64
	touched []task.ID
}

// Progress is what one task is doing at this moment. Without a phase, it has ended.
type Progress struct {
	TaskID task.ID
	Title  string
	Phase  task.Phase
	Since  time.Time
	Action string
	// USD is what the run has spent, or nil if its agent does not say.
	USD *float64
}

// OpenRun finds the project's repository, if it has one, and the ledger of approvals.
func OpenRun(ctx context.Context, h *home.Home) (r *Run, err error) {
	r = &Run{Home: h}
	if r.Checkout, err = h.Dir.Repo(ctx); err != nil {
		return nil, err
	}
	r.Approvals, err = h.Approvals(ctx, r.Checkout)
	return r, err
}

// Show passes p to the observer, with what the run has spent.
func (r *Run) Show(p Progress) {
	if r.Observe != nil {
		p.USD = r.USD()
		r.Observe(p)
	}
}

// USD is what the run has spent, or nil if its agent does not say.
func (r *Run) USD() *float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.usd
}

// Budget returns what the run may still spend, where 0 is no bound. It reports false once the cost limit is reached.
func (r *Run) Budget() (usd float64, left bool) {
	if r.CostLimit == 0 {
		return 0, true
	}
	usd = r.CostLimit - agent.Usage{USD: r.USD()}.Dollars()
	return usd, usd > 0
}

// Bill returns the write that charges a model's turn to the run, and to a task unless id is 0.
func (r *Run) Bill(id task.ID, role task.Role, by agent.Config, reply agent.Reply) func(*store.Tx) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.usd = agent.Usage{USD: r.usd}.Plus(reply.Usage).USD
	spend := store.Spend{TaskID: id, Role: role, Provider: by.Provider, Model: cmp.Or(reply.Model, by.Model), Usage: reply.Usage}
	return func(tx *store.Tx) error { return tx.Bill(r.ID, spend) }
}

// Touch notes that the run has worked on a task.
func (r *Run) Touch(id task.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.touched = append(r.touched, id)
}

// Touched lists the tasks that the run has worked on.
func (r *Run) Touched() []task.ID {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.touched)
}
