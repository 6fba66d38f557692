package work_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/work"
)

func TestMaskCoversAllThatTheAgentSaid(t *testing.T) {
	original := work.Result{Message: "a SECRET", Why: "b SECRET", Failure: &agent.Failure{Message: "c SECRET"}}
	original.So.Remember("I found the key SECRET in the settings.")
	masked := original
	masked.Mask(strings.NewReplacer("SECRET", "[masked]").Replace)
	for name, c := range map[string]struct {
		result  work.Result
		secrets int
	}{"the masked result": {masked, 0}, "the original": {original, 4}} {
		data, err := json.Marshal(c.result)
		if got := strings.Count(string(data), "SECRET"); err != nil || got != c.secrets {
			t.Errorf("%s has the secret %d times, want %d: %s (%v)", name, got, c.secrets, data, err)
		}
	}
}
