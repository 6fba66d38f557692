package proc_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/proc"
)

func TestAProcessIsFoundWhileItChanges(t *testing.T) {
	for name, next := range map[string]string{
		"it replaces its program":     `exec sh step $(($1 - 1))`,
		"it starts a child and exits": `sh step $(($1 - 1)) &`,
	} {
		t.Run(name, func(t *testing.T) {
			s, tag := newScene(t), proc.NewTag()
			script := "test $1 = 0 && touch last && exec sleep 600\n" + next
			if err := os.WriteFile(filepath.Join(s.dir, "step"), []byte(script), 0o600); err != nil {
				t.Fatal(err)
			}
			c := s.command("sh step 100 &")
			// The tag comes last, so a read that is cut short loses it.
			c.Env = c.Env.With("LONG=" + strings.Repeat("x", 10_000))
			if _, err := proc.Run(proc.WithTag(t.Context(), tag), c); err != nil {
				t.Fatal(err)
			}
			for !s.has("last") && !t.Failed() {
				if n, err := proc.Count(tag); n == 0 || err != nil {
					t.Errorf("found %d processes, error %v", n, err)
				}
			}
			if n, err := proc.End(t.Context(), tag, 0); n == 0 || err != nil {
				t.Errorf("ended %d processes, error %v", n, err)
			}
		})
	}
}
