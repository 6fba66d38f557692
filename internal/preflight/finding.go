// Package preflight checks what would otherwise fail in the middle of the night. It never prompts, and calls no model.
package preflight

import "github.com/belay-run/belay/internal/transcript"

// Level is how much a finding matters.
type Level string

// A run starts despite a Warning, and not with a Problem.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)

// Finding is the result of one check. Unless it is OK, its detail names the fix.
type Finding struct {
	Name   string `json:"name"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
}

// Found is a finding that is OK with detail, or else of level with err.
func Found(name string, level Level, detail string, err error) Finding {
	if err != nil {
		return Finding{name, level, transcript.Masker{}.Mask(err.Error())}
	}
	return Finding{name, OK, detail}
}

// NoRepository is the finding for a project that is no repository.
func NoRepository() Finding {
	return Finding{"repository", Warning, "this directory is not a git repository, so nothing is checked; make it one with: git init"}
}
