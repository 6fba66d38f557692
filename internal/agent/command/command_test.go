package command_test

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/command"
)

func TestCheckLooksForTheProgram(t *testing.T) {
	for line, missing := range map[string]string{
		"no-such-agent":                  "no-such-agent",
		" no-such-agent --yes":           "no-such-agent",
		"no-such-agent|cat":              "no-such-agent",
		"/no/such/agent -p":              "/no/such/agent",
		"sh -c true":                     "",
		"cd sub; true":                   "",
		"if true; then :; fi":            "",
		"MODEL=small true":               "",
		"2>/dev/null true":               "",
		"./made-by-the-workspace":        "",
		"bin/made-by-the-workspace":      "",
		"$AGENT --yes":                   "",
		"helper  () { true; }; helper":   "",
		"no-such-agent || echo fallback": "",
	} {
		_, err := command.Agent{Config: agent.Config{Command: line}}.Check(t.Context())
		if (err != nil) != (missing != "") || err != nil && !strings.Contains(err.Error(), missing+" was not found") {
			t.Errorf("%q: got %v, want %q to be missing", line, err, missing)
		}
	}
}
