package runs

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/gate"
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
	return h.Run(ctx, opts, observer)
}

// Approve overrules the review of a task, on the record, and delivers what that covered.
func (h Handler) Approve(ctx context.Context, id task.ID, reason string, observer engine.Observer) (*report.Summary, error) {
	if reason = strings.TrimSpace(reason); reason == "" || len(reason) > maxReason || !utf8.ValidString(reason) {
		return nil, fault.Usage.Errorf("an approval needs a reason, in at most %d bytes of text; add: --reason TEXT", maxReason)
	}
	opts := engine.Defaults()
	opts.Only, opts.Reopen, opts.Overrule = id, true, &gate.Overrule{By: text.Line(string(h.Actor), 200), Reason: reason}
	return h.Run(ctx, opts, observer)
}
