package agent

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/proc"
)

func TestStream(t *testing.T) {
	progress := map[string]Progress{"answer": Answered, "hopeless": Hopeless}
	for name, c := range map[string]struct {
		script string
		grace  time.Duration
		want   []string
	}{
		"joins split lines and keeps an unended one": {`printf 'a\nb'; printf 'c\nd'`, 0, []string{"a", "bc", "d"}},
		"passes over an endless line":                {fmt.Sprintf("echo a; head -c %d /dev/zero; echo; echo b", maxEvent+1), 0, []string{"a", "b"}},
		"ends a CLI that stays after its answer":     {"echo answer; exec sleep 600", time.Millisecond, []string{"answer"}},
		"lets a CLI finish within the grace":         {"echo answer; sleep 0.1; echo more", time.Hour, []string{"answer", "more"}},
		"gives a hopeless CLI no grace":              {"echo hopeless; exec sleep 600", time.Hour, []string{"hopeless"}},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var got []string
			turn := Turn{Env: proc.Env{"PATH=" + os.Getenv("PATH")}, Grace: c.grace, Log: io.Discard}
			_, err := turn.Stream(ctx, proc.Shell(c.script), func(line []byte) Progress {
				event := strings.TrimSpace(string(line))
				got = append(got, event)
				return progress[event]
			})
			if err != nil || !slices.Equal(got, c.want) {
				t.Errorf("events %.20q, error %v; want %q", got, err, c.want)
			}
		})
	}
}
