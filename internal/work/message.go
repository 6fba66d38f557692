package work

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// These patterns apply only to messages without a signal. A miss costs little: when
// done means committed, the state of the repository decides.
var (
	waitingWords = text.Pattern(`(?i)\b(still running|in the background|waiting (for|on)|awaiting|standing by|` +
		`(I['’]ll|I will|I['’]m going to|I am going to|let me) (now |then |also )?` +
		`(wait|commit|push|check back|report back|continue|address|re-?run|run|follow up)|` +
		`(I['’]ll|I will)\b[^.\n]*\b(once|when|after|as soon as)|(once|when|as soon as)\b[^.\n]*\b(I['’]ll|I will))\b`)
	askingWords = text.Pattern(`(?i)\b(please (confirm|clarify|specify|advise|tell me|choose)|let me know (which|how|whether|what)|` +
		`I need (you to|to know|more (information|details)))\b`)
	questionLine  = text.Pattern(`(?m)[?？][\s*_)"'` + "`" + `]*$`)
	listItem      = text.Pattern(`^\s*([-*+]|\w{1,2}[.)])\s`)
	providerError = text.Pattern(`(?i)^\W*(API Error\b|error:|\{"(type":"error|error)"|(Claude( AI)? )?usage limit reached|` +
		`you(['’]ve| have) (hit|reached) your|your (organization|account) has been|rate.?limit(ed| exceeded| reached)|credit balance|invalid api key|failed to authenticate|not logged in|` +
		`overloaded|(HTTP )?[45]\d\d\b|internal server error|service unavailable|execution error)`)
	resetEpoch  = text.Pattern(`(?i)limit reached\|(\d{10})\b`)
	readOnlyGit = text.Pattern(`\.git/\S*lock['"` + "`" + `]?: (Read-only file system|Permission denied|Operation not permitted)`)
)

// closing is the last paragraph of a message, and the one before it if the
// last is only a list of options.
func closing(message string) string {
	paragraphs := strings.Split(strings.ReplaceAll(strings.TrimSpace(text.Tail(message, 4000)), "\r", ""), "\n\n")
	last := len(paragraphs) - 1
	for last > 0 && listItem().MatchString(paragraphs[last]) {
		last--
	}
	return strings.Join(paragraphs[last:], "\n")
}

// IsQuestion reports a message that ends by asking its reader something.
func IsQuestion(message string) bool {
	end := closing(message)
	return questionLine().MatchString(end) || askingWords().MatchString(end)
}

func isWaiting(message string) bool { return waitingWords().MatchString(closing(message)) }

// isProviderError reports a message that is nothing but a provider's error, as
// a wrapper script may print with exit status 0.
func isProviderError(message string) bool {
	return len(message) < 600 && strings.Count(message, "\n") < 3 && providerError().MatchString(message)
}

// UsageLimit returns a failure if the message is a provider's usage limit error with a reset time, or else nil.
func UsageLimit(message string) *agent.Failure {
	m := resetEpoch().FindStringSubmatch(message)
	if m == nil || !isProviderError(message) {
		return nil
	}
	seconds, _ := strconv.ParseInt(m[1], 10, 64) // Ten digits.
	return &agent.Failure{Kind: agent.UsageLimit, Message: message, ResetAt: time.Unix(seconds, 0)}
}

// maxReports is how much of an agent's earlier reports is kept. The first ones say the most.
const maxReports = 8 << 10

// Remember keeps a message if it is a report on the work, and not a question, a wait or an error.
func (p *Progress) Remember(message string) {
	signal, report := task.ParseSignal(message), strings.TrimSpace(task.WithoutSignal(message))
	noReport := signal == task.SignalFailed || signal == task.SignalQuestion || signal == "" && (IsQuestion(report) || isWaiting(report) || isProviderError(report))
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
		return strings.Contains(task.WithoutSignal(r.Message), report)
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
