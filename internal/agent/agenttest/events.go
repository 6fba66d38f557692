package agenttest

import (
	"io"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/text"
)

// Watched is a turn that fails the test for an activity that is not one safe line.
func Watched(t *testing.T) agent.Turn {
	return agent.Turn{Log: io.Discard, Began: func(string) {}, Activity: func(line string) {
		if strings.Contains(line, "\n") || text.Safe(line) != line {
			t.Errorf("the activity %q is not one safe line", line)
		}
	}}
}

// ReplyTo gives a new reader each line of a CLI's output, and returns what it makes of them.
func ReplyTo[Reader any](newReader func(agent.Turn) Reader, read func(Reader, []byte) agent.Progress, reply func(Reader, agent.Exit) agent.Reply) func(t *testing.T, out string) agent.Reply {
	return func(t *testing.T, out string) agent.Reply {
		r := newReader(Watched(t))
		for line := range strings.Lines(out) {
			read(r, []byte(line))
		}
		return reply(r, agent.Exit{})
	}
}

// NothingGivenBack fails for a usage below zero, which would raise a limit.
func NothingGivenBack(t *testing.T, used agent.Usage) {
	t.Helper()
	if used.InputTokens < 0 || used.CachedTokens < 0 || used.OutputTokens < 0 || used.Dollars() < 0 {
		t.Fatalf("a turn that gives back %+v, $%g", used, used.Dollars())
	}
}
