package review

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

func TestEveryPartMustApprove(t *testing.T) {
	for name, tt := range map[string]struct {
		// answer is given to the part with the middle file. "" is an outage.
		answer string
		asked  int32
		want   task.Verdict
	}{
		"approval":   {approving, 1, task.Approve},
		"rejection":  {rejection, 1, task.RequestChanges},
		"outage":     {"", 1, task.Unavailable},
		"no verdict": {"Looks fine.", 2, task.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			var asked atomic.Int32
			change := new(Change).with("H", "first file\n").with("H", "middle file\n").with("H", "last file\n")
			got := Ask(t.Context(), func(_ context.Context, prompt string) (string, error) {
				if !strings.Contains(prompt, "middle file") {
					return approving, nil
				}
				if again := asked.Add(1) > 1; again != strings.Contains(prompt, "held no verdict") {
					t.Errorf("try %d was prompted:\n%s", asked.Load(), prompt)
				}
				if tt.answer == "" {
					return "", errors.New("down")
				}
				return tt.answer, nil
			}, Brief{Task: &record.Task{}, PartSize: 15}, change)
			if got.Verdict != tt.want || asked.Load() != tt.asked {
				t.Errorf("got %+v after %d tries, want %s after %d", got, asked.Load(), tt.want, tt.asked)
			}
		})
	}
}
