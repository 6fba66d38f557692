package work

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/text"
)

// Signal is an agent's own word on its task.
type Signal string

// The signals.
const (
	SignalDone    Signal = "TASK_DONE"
	SignalFailed  Signal = "TASK_FAILED"
	SignalSkipped Signal = "TASK_SKIPPED"
)

// signalLines is how near the end of a message its signal must stand.
const signalLines = 5

// ParseSignal returns the last signal that stands alone on one of the
// message's last lines, or "". Emphasis and a full stop are allowed.
func ParseSignal(message string) Signal {
	lines := strings.Split(strings.TrimSpace(message), "\n")
	for _, line := range slices.Backward(lines[max(0, len(lines)-signalLines):]) {
		word := strings.TrimRight(strings.TrimLeft(strings.TrimSpace(line), "*_`\ufeff"), "*_`.")
		if s := Signal(word); s == SignalDone || s == SignalFailed || s == SignalSkipped {
			return s
		}
	}
	return ""
}

// WithoutSignal is a message for people to read.
func WithoutSignal(message string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(message, "\n"), func(line string) bool { return ParseSignal(line) != "" }), "\n")
}

// These read only messages without a signal. A miss costs little: under
// committed, the state of the repository decides.
var (
	waitingWords = text.Pattern(`(?i)\b(still running|in the background|waiting (for|on)|awaiting|standing by|` +
		`(I['’]ll|I will|I['’]m going to|I am going to|let me) (now |then |also )?(wait|commit|push|check back|report back|continue|address|re-?run|run|follow up)|` +
		`(I['’]ll|I will)\b[^.\n]*\b(once|when|after|as soon as)|(once|when|as soon as)\b[^.\n]*\b(I['’]ll|I will))\b`)
	askingWords = text.Pattern(`(?i)\b(please (confirm|clarify|specify|advise|tell me|choose)|let me know (which|how|whether|what)|` +
		`I need (you to|to know|more (information|details)))\b`)
	questionLine  = text.Pattern(`(?m)[?？][\s*_)"'` + "`" + `]*$`)
	listItem      = text.Pattern(`^\s*([-*+]|\w{1,2}[.)])\s`)
	providerError = text.Pattern(`(?i)^\W*(API Error\b|error:|\{"(type":"error|error)"|(Claude( AI)? )?usage limit reached|` +
		`you['’]ve (hit|reached) your|rate.?limit(ed| exceeded| reached)|credit balance|invalid api key|failed to authenticate|not logged in|` +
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

// usageLimit returns the limit that such an error names with a reset time to come.
func usageLimit(message string) *agent.Failure {
	m := resetEpoch().FindStringSubmatch(message)
	if m == nil || !isProviderError(message) {
		return nil
	}
	seconds, _ := strconv.ParseInt(m[1], 10, 64) // Ten digits.
	return &agent.Failure{Kind: agent.UsageLimit, Message: message, ResetAt: time.Unix(seconds, 0)}
}
