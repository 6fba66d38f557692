package runs

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/outgoing"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const maxReason = 10_000

// RetryReview repeats the review or the delivery of a task that the gate
// stopped. The task's agent is not called.
func (h Handler) RetryReview(ctx context.Context, id task.ID, observer engine.Observer) (*report.Summary, error) {
	opts := engine.Defaults()
	opts.Only, opts.Reopen = id, true
	opts.Confirm = func(_ context.Context, t *record.Task) ([]git.OID, error) { return nil, t.StillAt(h.Seen) }
	return h.Run(ctx, opts, observer)
}

// Outgoing lists what an approval of a task would merge and publish.
func (h Handler) Outgoing(ctx context.Context, id task.ID) (*outgoing.List, error) {
	t, err := h.Home.Task(ctx, id)
	if err != nil {
		return nil, err
	}
	list, err := h.outgoingAsSeen(ctx, t)
	if err == nil && !t.Overrulable() {
		return nil, fault.Refused.Errorf("task %d is %s, so there is no verdict of a review or a guard to overrule", id, t.Outcome())
	}
	return list, err
}

func (h Handler) outgoingAsSeen(ctx context.Context, t *record.Task) (*outgoing.List, error) {
	list, err := outgoing.Of(ctx, h.Home, t)
	if err != nil {
		return nil, err
	}
	return list, h.Seen.Check(fmt.Sprintf("what task %d would publish", t.ID), list.Version)
}

// Approve overrules the review of a task, on the record, and delivers what that covered. It passes that to announce first.
func (h Handler) Approve(ctx context.Context, id task.ID, reason string, announce func(*outgoing.List), observer engine.Observer) (*report.Summary, error) {
	if reason = strings.TrimSpace(reason); reason == "" || len(reason) > maxReason || !utf8.ValidString(reason) {
		return nil, fault.Usage.Errorf("an approval needs a reason, in at most %d bytes of text; add: --reason TEXT", maxReason)
	}
	opts := engine.Defaults()
	opts.Only, opts.Reopen, opts.Overrule = id, true, &gate.Overrule{By: text.Line(string(h.Actor), 200), Reason: reason}
	opts.Confirm = func(ctx context.Context, t *record.Task) ([]git.OID, error) {
		list, err := h.outgoingAsSeen(ctx, t)
		if err != nil {
			return nil, err
		}
		announce(list)
		return list.Names(), nil
	}
	return h.Run(ctx, opts, observer)
}
