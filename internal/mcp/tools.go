package mcp

import (
	"cmp"
	"context"
	"strings"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app/saved"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Results are bounded, since they go into a model's context.
const (
	defaultEvents, maxEvents = 200, 1000
	maxDiff                  = 256 << 10
)

type none struct{}

type oneTask struct {
	TaskID id `json:"task_id" jsonschema:"the task's id"`
}

type oneDecision struct {
	ID id `json:"id" jsonschema:"the decision's id"`
}

type eventQuery struct {
	TaskID id    `json:"task_id,omitempty" jsonschema:"only this task's events"`
	After  int64 `json:"after,omitempty" jsonschema:"only events with a higher seq"`
	Limit  int   `json:"limit,omitempty" jsonschema:"at most this many: 200 unless given, up to 1000"`
}

type scope struct {
	TaskID  id     `json:"task_id,omitempty" jsonschema:"a task's id; without it, the whole project"`
	Role    string `json:"agent_role,omitempty" jsonschema:"only this role's worktrees, such as coder"`
	Feature string `json:"slice_id,omitempty" jsonschema:"only this feature's worktrees"`
}

func (s scope) scope() saved.Scope {
	return saved.Scope{Task: task.ID(s.TaskID), Role: task.Role(s.Role), Feature: s.Feature}
}

func (s *server) addReadingTools() {
	p := s.project
	add(s, "get_status", reads, "Where the project stands: its state, task counts, promises, and what needs a person.",
		func(ctx context.Context, _ none) (*api.Status, error) { return api.StatusOf(p.Status.Status(ctx)) })
	add(s, "list_tasks", reads, "Every task, with its status and reason.", func(ctx context.Context, _ none) (map[string][]*record.Task, error) {
		return named[*record.Task]("tasks")(p.Tasks.List(ctx))
	})
	add(s, "get_task", reads, "One task, with its diagnosis and notes.",
		func(ctx context.Context, in oneTask) (*record.Task, error) {
			return p.Tasks.Get(ctx, task.ID(in.TaskID))
		})
	add(s, "list_events", reads, "The journal, oldest first.", func(ctx context.Context, in eventQuery) (map[string][]journal.Event, error) {
		limit := min(cmp.Or(max(in.Limit, 0), defaultEvents), maxEvents)
		return named[journal.Event]("events")(p.Status.Events(ctx, store.EventQuery{Task: task.ID(in.TaskID), After: in.After, Limit: limit}))
	})
	add(s, "list_decisions", reads, "The open decisions about saved work.", func(ctx context.Context, _ none) (map[string][]*record.Decision, error) {
		return named[*record.Decision]("decisions")(p.Saved.Decisions(ctx))
	})
	add(s, "get_decision", reads, "One decision, with the diff that it is about.", s.getDecision)
	add(s, "list_saved_work", reads, "The recovery refs.", func(ctx context.Context, _ none) (map[string][]salvage.Saved, error) {
		return named[salvage.Saved]("saved")(p.Saved.List(ctx, false))
	})
	add(s, "list_agent_local_commits", reads, "The commits in each agent worktree that the remote lacks.",
		func(ctx context.Context, in scope) (map[string][]saved.Worktree, error) {
			return named[saved.Worktree]("worktrees")(p.Saved.Worktrees(ctx, in.scope()))
		})
}

// named wraps a list, since a tool's result must be an object.
func named[T any](key string) func([]T, error) (map[string][]T, error) {
	return func(list []T, err error) (map[string][]T, error) { return map[string][]T{key: list}, err }
}

type decisionWithDiff struct {
	*record.Decision
	Diff string `json:"diff"`
	Cut  bool   `json:"diff_cut"`
}

func (s *server) getDecision(ctx context.Context, in oneDecision) (decisionWithDiff, error) {
	d, err := s.project.Saved.Decision(ctx, task.DecisionID(in.ID))
	if err != nil {
		return decisionWithDiff{}, err
	}
	var diff diffHead
	err = s.project.Saved.WriteDecisionDiff(ctx, &diff, d)
	return decisionWithDiff{d, text.Head(string(diff), maxDiff), len(diff) > maxDiff}, err
}

// diffHead keeps one byte more than maxDiff, so that a huge diff costs no memory.
type diffHead []byte

func (h *diffHead) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxDiff+1-len(*h))]...)
	return len(p), nil
}

type salvageRequest struct {
	scope
	Uncommitted bool `json:"salvage_uncommitted,omitempty" jsonschema:"also push uncommitted and untracked files, which may hold secrets"`
}

type salvaged struct {
	// Refs are those that reached the remote, as "belay/recovered/...": git
	// finds that name both there and here.
	Refs    []string       `json:"recovery_refs"`
	Results []saved.Pushed `json:"results"`
}

func (s salvaged) failed() bool { return len(s.Refs) < len(s.Results) }

type answer struct {
	oneDecision
	Answer string `json:"answer" jsonschema:"recover, retry or discard"`
}

func (s *server) addSalvageTools() {
	p := s.project
	add(s, "salvage_now", saves, "Save all uncommitted and unpushed work on a local recovery ref. Nothing is pushed.",
		func(ctx context.Context, in scope) (map[string][]saved.Salvaged, error) {
			return named[saved.Salvaged]("saved")(p.Saved.SalvageNow(ctx, in.scope()))
		})
	add(s, "salvage_agent_commits", publishes, "Push unpushed commits, unreviewed, to belay/recovered/ branches on the remote. "+
		"If a push fails, the local ref stays.", func(ctx context.Context, in salvageRequest) (salvaged, error) {
		results, err := p.Saved.SalvageCommits(ctx, in.scope.scope(), in.Uncommitted)
		out := salvaged{Refs: []string{}, Results: results}
		for _, result := range results {
			if result.Error == "" {
				out.Refs = append(out.Refs, strings.TrimPrefix(string(result.Ref), "refs/"))
			}
		}
		return out, err
	})
	add(s, "resolve_decision", clears, "Answer a decision: recover keeps the work, retry clears it and requeues the task, "+
		"discard clears it. The recovery ref outlives all three.", func(ctx context.Context, in answer) (api.Done, error) {
		parsed, err := task.ParseAnswer(in.Answer)
		if err != nil {
			return api.Done{}, err
		}
		return api.DoneOf(p.Saved.Resolve(ctx, task.DecisionID(in.ID), parsed, false))
	})
}
