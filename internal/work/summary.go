package work

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// maxReports is how much of an agent's earlier reports is kept. The first ones say the most.
const maxReports = 8 << 10

// Remember keeps a message if it is a report on the work, and not a question, a wait or an error.
func (p *Progress) Remember(message string) {
	signal, report := ParseSignal(message), strings.TrimSpace(WithoutSignal(message))
	noReport := signal == SignalFailed || signal == "" && (IsQuestion(report) || isWaiting(report) || isProviderError(report))
	kept := strings.Join(p.Reports, "")
	if !noReport && !strings.Contains(kept, report) && len(kept) < maxReports {
		p.Reports = append(slices.Clip(p.Reports), text.Head(report, maxReports-len(kept)))
	}
}

// Summary is the agent's last message, after what it reported in earlier turns.
// The answer to a hand-back is often no more than "Committed."
func (r Result) Summary(limit int) string {
	if r.Reason == task.NeedsInput {
		return text.Tail(r.Message, limit)
	}
	earlier := slices.DeleteFunc(slices.Clone(r.So.Reports), func(report string) bool {
		return strings.Contains(WithoutSignal(r.Message), report)
	})
	if len(earlier) == 0 {
		return text.Tail(r.Message, limit)
	}
	before := text.Head(strings.Join(earlier, "\n\n"), limit/2) + "\n\n"
	return strings.TrimSpace(before + text.Tail(r.Message, limit-len(before)))
}

// Mask passes all that the agent has said through mask.
func (r *Result) Mask(mask func(string) string) {
	r.Message, r.Why = mask(r.Message), mask(r.Why)
	if r.Failure != nil {
		failure := *r.Failure
		failure.Message = mask(failure.Message)
		r.Failure = &failure
	}
	r.So.Reports = slices.Clone(r.So.Reports)
	for i, report := range r.So.Reports {
		r.So.Reports[i] = mask(report)
	}
}
