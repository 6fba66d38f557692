package work

import (
	"testing"

	"github.com/belay-run/belay/internal/agent"
)

func TestNoTurnOnAnOverspentBudget(t *testing.T) {
	w := worker{Spec: Spec{Budget: agent.Budget{USD: 1}, Spent: agent.Usage{USD: new(1.2)}}}
	reply, err := w.turn(t.Context(), "")
	if err != nil || reply.Failure == nil || reply.Failure.Kind != agent.OverBudget || w.So.Turns != 0 {
		t.Fatalf("got %+v, %v after %d turns", reply, err, w.So.Turns)
	}
}
