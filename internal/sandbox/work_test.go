package sandbox

import (
	"errors"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
)

// ledger counts the reports that would become rows of the store.
type ledger struct {
	work.Observer
	rows int
}

func (l *ledger) add() error {
	l.rows++
	return nil
}

func (l *ledger) Prompting(int, string) error                        { return l.add() }
func (l *ledger) TurnEnded(agent.Reply) error                        { return l.add() }
func (l *ledger) HandingBack(task.Reason, string, work.Result) error { return l.add() }

func TestASandboxCannotFillTheStore(t *testing.T) {
	brief := strings.Repeat("b", 20<<20)
	for name, c := range map[string]struct {
		brief   string
		message wire.Message
		rows    int
	}{
		"prompts":             {"", wire.Message{Prompting: &wire.Prompt{Text: "p"}}, maxReports},
		"turns":               {"", wire.Message{TurnEnded: &agent.Reply{}}, maxReports},
		"hand-backs":          {"", wire.Message{HandingBack: &wire.HandBack{}}, maxReports},
		"an invented prompt":  {"", wire.Message{Prompting: &wire.Prompt{Text: brief}}, 0},
		"a task that is long": {brief, wire.Message{Prompting: &wire.Prompt{Text: brief}}, maxReports},
	} {
		store := &ledger{}
		filter := newReportFilter(work.Spec{Brief: c.brief}, store)
		var err error
		for i := 0; i < 1000 && err == nil; i++ {
			err = filter.report(c.message)
		}
		if !errors.Is(err, errTooManyReports) || store.rows != c.rows {
			t.Errorf("%s: %d rows and the error %v, want %d and a refusal", name, store.rows, err, c.rows)
		}
	}
}
