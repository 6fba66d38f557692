package task

import (
	"slices"
	"strings"
)

// Signal is the word with which an agent says how its task ended.
type Signal string

// The signals.
const (
	SignalDone     Signal = "TASK_DONE"
	SignalFailed   Signal = "TASK_FAILED"
	SignalSkipped  Signal = "TASK_SKIPPED"
	SignalQuestion Signal = "TASK_QUESTION"
)

// signalLines is how near the end of a message its signal must stand.
const signalLines = 5

// ParseSignal returns the last signal that stands alone on one of the
// message's last lines, or "". Emphasis and a full stop are allowed.
func ParseSignal(message string) Signal {
	lines := strings.Split(strings.TrimSpace(message), "\n")
	for _, line := range slices.Backward(lines[max(0, len(lines)-signalLines):]) {
		word := strings.TrimRight(strings.TrimLeft(strings.TrimSpace(line), "*_`\ufeff"), "*_`.")
		if s := Signal(word); s == SignalDone || s == SignalFailed || s == SignalSkipped || s == SignalQuestion {
			return s
		}
	}
	return ""
}

// WithoutSignal is a message for people to read.
func WithoutSignal(message string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(message, "\n"), func(line string) bool { return ParseSignal(line) != "" }), "\n")
}
