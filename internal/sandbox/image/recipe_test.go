package image_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/sandbox/image"
)

func TestABadRecipeIsRefusedBeforeTheEngineStarts(t *testing.T) {
	script := filepath.Join(t.TempDir(), "belay")
	must(t, os.WriteFile(script, []byte("#!/bin/sh\n"), 0o755))
	rebuild := "GOOS=linux GOARCH=" + runtime.GOARCH + " CGO_ENABLED=0 go build -o belay-linux ./cmd/belay"
	for name, c := range map[string]struct {
		recipe image.Recipe
		want   string
	}{
		"a second line":          {image.Recipe{Provider: agent.Codex, From: "node\nRUN true"}, "--from"},
		"a final newline":        {image.Recipe{Provider: agent.Codex, From: "node\n"}, "--from"},
		"a stage name":           {image.Recipe{Provider: agent.Codex, From: "node AS other"}, "--from"},
		"a variable":             {image.Recipe{Provider: agent.Codex, From: "node:$TAG"}, "--from"},
		"a flag for a base":      {image.Recipe{Provider: agent.Codex, From: "--platform"}, "--from"},
		"a flag for a tag":       {image.Recipe{Provider: agent.Codex, Tag: "--quiet"}, "--tag"},
		"a command in a version": {image.Recipe{Provider: agent.Codex, AgentVersion: "1.0.0; true"}, "--agent-version"},
		"a path for a version":   {image.Recipe{Provider: agent.Codex, AgentVersion: "file:x"}, "--agent-version"},
		"a version of nothing":   {image.Recipe{Provider: agent.Command, AgentVersion: "1.0.0"}, "leave out --agent-version"},
		"an unknown provider":    {image.Recipe{Provider: "other"}, "unknown provider"},
		"a script":               {image.Recipe{Provider: agent.Command, Binary: script}, rebuild},
		"a directory":            {image.Recipe{Provider: agent.Command, Binary: t.TempDir()}, "not a regular file"},
		"a missing binary":       {image.Recipe{Provider: agent.Command, Binary: script + "-gone"}, "--binary"},
		"a dynamic binary":       {image.Recipe{Provider: agent.Command, Binary: dynamicProgram(t)}, "dynamically linked"},
		"a missing engine":       {image.Recipe{Provider: agent.Command, Binary: belay(t)}, "install podman or docker"},
	} {
		t.Run(name, func(t *testing.T) {
			c.recipe.Engine = script + "-no-engine"
			_, err := image.Build(t.Context(), c.recipe, io.Discard)
			if fault.KindOf(err) != fault.Usage || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("got %v, want a usage error with %q", err, c.want)
			}
		})
	}
}

// dynamicProgram needs no C compiler: Go's position-independent programs name a loader.
func dynamicProgram(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\nfunc main() {}\n"), 0o644))
	build := exec.Command("go", "build", "-buildmode=pie", "main.go")
	build.Dir, build.Env = dir, append(os.Environ(), "GOOS=linux", "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(dir, "main")
}

func TestTheBaseIsTheDefaultOrAsGiven(t *testing.T) {
	pinned := "localhost:5000/team/base:1.2@sha256:" + strings.Repeat("ab", 32)
	for from, want := range map[string]string{"": image.DefaultFrom, pinned: pinned} {
		got, err := image.Recipe{Provider: agent.Command, From: from}.Containerfile()
		if err != nil || !strings.HasPrefix(got, "FROM "+want+"\n") {
			t.Errorf("from %q: %v\n%s", from, err, got)
		}
	}
}

func TestTheDefaultAgentsAreTheTestedOnes(t *testing.T) {
	for provider, name := range map[agent.Provider]string{agent.ClaudeCode: "claude", agent.Codex: "codex"} {
		got, err := image.Recipe{Provider: provider}.Containerfile()
		if want := pin(t, name); err != nil || !strings.Contains(got, " "+want+" ") {
			t.Errorf("%s is not installed: %v\n%s", want, err, got)
		}
	}
}

// pin returns the PACKAGE@VERSION that the tests install for a program.
func pin(t *testing.T, program string) string {
	script, err := os.ReadFile("../../../scripts/install-tools")
	must(t, err)
	match := regexp.MustCompile(`(?m)^` + program + `=(.+)$`).FindSubmatch(script)
	if match == nil {
		t.Fatalf("scripts/install-tools does not pin %s", program)
	}
	return string(match[1])
}
