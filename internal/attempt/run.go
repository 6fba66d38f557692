package attempt

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/budget"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/outage"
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
	// TaskTimeout bounds the agent's time in one attempt. Zero is no bound.
	TaskTimeout time.Duration
	Budget      budget.Pool
	// Outages is nil where a person is waiting for the answer, so that nothing is tried again.
	Outages *outage.Board
	// Checks has how the check command has ended on the commits that it has run on.
	Checks Checks
	// Listed, unless nil, are the commits that a person was shown for an approval. No push adds or drops another, but for belay's own merges.
	Listed []git.OID
	// Attended says that a person's session stands in for the agent.
	Attended bool
	// LogLine is a line that the front end has printed. A file that has it is belay's log, and no agent's work.
	LogLine string
	// Observe, if set, is told what each task is doing.
	Observe func(Progress)

	mu      sync.Mutex
	touched []task.ID
	spent   map[task.ID]agent.Usage
	// waits ends when the run has no more use for a wait. announced has the time that was last told of for each outage.
	waits     context.Context
	endWaits  context.CancelFunc
	announced map[string]time.Time
}

// Progress is what one task is doing at this moment. Without a phase, it has ended.
type Progress struct {
	TaskID task.ID
	Title  string
	Phase  task.Phase
	Since  time.Time
	Action string
	// Prompted says that an agent is being given a turn.
	Prompted bool
	// Spent is what the run has spent on the task, and USD what it has spent in all, or nil if its agent does not say.
	Spent agent.Usage
	USD   *float64
}

// OpenRun finds the project's repository, if it has one, and the ledger of approvals.
func OpenRun(ctx context.Context, h *home.Home) (r *Run, err error) {
	r = &Run{Home: h, Checks: Checks{results: map[checked]*checkResult{}}, announced: map[string]time.Time{}, spent: map[task.ID]agent.Usage{}}
	r.waits, r.endWaits = context.WithCancel(context.WithoutCancel(ctx))
	if r.Checkout, err = h.Dir.Repo(ctx); err != nil {
		return nil, err
	}
	r.Approvals, err = h.Approvals(ctx, r.Checkout)
	return r, err
}

// Show passes p to the observer, with what the run has spent.
func (r *Run) Show(p Progress) {
	if r.Observe != nil {
		r.mu.Lock()
		p.Spent = r.spent[p.TaskID]
		r.mu.Unlock()
		p.USD = r.USD()
		r.Observe(p)
	}
}

// USD is what the run has spent, or nil if its agent does not say.
func (r *Run) USD() *float64 { return r.Budget.Spent().USD }

// Bill returns the write that charges a model's turn to the run, and to a task unless id is 0.
func (r *Run) Bill(id task.ID, role task.Role, by agent.Config, reply agent.Reply) func(*store.Tx) error {
	r.Budget.Spend(reply.Usage, role != task.Gatekeeper && role != task.Planner)
	r.mu.Lock()
	r.spent[id] = r.spent[id].Plus(reply.Usage)
	r.mu.Unlock()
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
