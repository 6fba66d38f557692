package e2e

import (
	"io"
	"testing"
)

func TestMessages(t *testing.T) { tellScripted(t, "testdata/messages", "gated") }

func TestMorning(t *testing.T) { tellScripted(t, "testdata/morning", "ungated") }

// offering is shell that makes a Go module, on a machine that has both CLIs. Neither is ever given a turn.
const offering = `git init -q ../new; cd ../new; touch go.mod a_test.go
	printf '#!/bin/sh\necho 9.9.9\n' | tee "$WORK/bin/claude" >"$WORK/bin/codex"; chmod +x "$WORK/bin/claude" "$WORK/bin/codex"; `

func TestInitOffersTheTestsAndAReviewer(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ keys, want string }{
		"both":    {"\nYes\n\n", "go test ./...\ntrue\n"},
		"one":     {"what\nn\ny\nn\n", "\ntrue\n"},
		"neither": {"\x04\x04", "\nfalse\n"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "")
			keyboard, finish := s.onTerminal(offering + "exec belay init")
			s.await(`grep 'go test.* pass before' "$WORK/screen"`)
			_, err := io.WriteString(keyboard, tt.keys)
			s.check(err)
			s.matches(finish(0), `codex\S* review each task`)
			s.prints("cd ../new; belay config get check.command; belay config get review.enabled", tt.want)
		})
	}
}

func TestInitPrintsItsOffersWithoutATerminal(t *testing.T) {
	s := newScene(t, "")
	s.matches(s.sh(offering+"belay init"), `belay require-check 'go test \./\.\.\.'\n.*belay review gate --enable --provider codex\n`)
	s.prints("cd ../new; belay config get check.command; belay config get review.enabled", "\nfalse\n")
}
