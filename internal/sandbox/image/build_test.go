package image_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/sandbox/image"
	"github.com/belay-run/belay/internal/testkit/binary"
	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/suite"
)

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "belay-image-test-"); err == nil {
		m.Run()
		err = os.RemoveAll(binDir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

var installBelay = sync.OnceValue(func() error { return binary.Install(binDir, binary.Belay) })

func belay(t *testing.T) string {
	must(t, installBelay())
	return filepath.Join(binDir, "belay")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func call(t *testing.T, engine engines.Engine, args ...string) string {
	t.Helper()
	out, err := engine.Command(args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", args, err, out)
	}
	return string(out)
}

// inside runs a script as a user that the image does not know, with nothing to write to but its home.
func inside(t *testing.T, engine engines.Engine, name, script string) string {
	t.Helper()
	return call(t, engine, "run", "--rm", "--pull", "never", "--network", "none", "--read-only", "--cap-drop", "all",
		"--user", "4321:4321", "--tmpfs", "/home/agent", name, "sh", "-ec", script)
}

// base returns the test image, changed by more instructions.
func base(t *testing.T, engine engines.Engine, instructions string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte("FROM "+engine.Image+"\n"+instructions), 0o644))
	call(t, engine, "build", "--tag", "localhost/base", dir)
	return "localhost/base"
}

func build(t *testing.T, engine engines.Engine, r image.Recipe) (built image.Built, progress string, err error) {
	for _, entry := range engine.Env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	if r.Engine = engine.Program; r.Binary == "" {
		r.Binary = belay(t)
	}
	var said strings.Builder
	built, err = image.Build(t.Context(), r, &said)
	t.Log(&said)
	return built, said.String(), err
}

func eachEngine(t *testing.T, test func(*testing.T, engines.Engine)) {
	t.Run("podman", func(t *testing.T) { test(t, engines.Podman(t)) })
	t.Run("docker", func(t *testing.T) { test(t, engines.Docker(t)) })
}

func TestBelayAndGitRunInTheImageForAnyUser(t *testing.T) {
	suite.FullOnly(t)
	eachEngine(t, func(t *testing.T, engine engines.Engine) {
		from := base(t, engine, "USER 1000\nENTRYPOINT [\"false\"]")
		scratch := t.TempDir()
		t.Setenv("TMPDIR", scratch)
		defer syscall.Umask(syscall.Umask(0o077))
		built, progress, err := build(t, engine, image.Recipe{From: from, Provider: agent.Command})
		must(t, err)

		if left, err := filepath.Glob(filepath.Join(scratch, "belay-*")); err != nil || len(left) > 0 {
			t.Errorf("the build left %v, %v", left, err)
		}
		if !strings.Contains(progress, "git version") {
			t.Error("the progress does not show the engine's output")
		}
		tagged := strings.TrimSpace(call(t, engine, "image", "inspect", "--format", "{{.Id}}", "localhost/belay-command:latest"))
		if want := (image.Built{Tag: "localhost/belay-command:latest", ID: "sha256:" + strings.TrimPrefix(tagged, "sha256:")}); built != want {
			t.Errorf("built %v, want %v", built, want)
		}
		got := inside(t, engine, built.ID, `belay --version; cd; pwd; git init -q -b main project; cd project
			git config user.name a; git config user.email a@example.invalid; git commit -q --allow-empty -m first
			belay init --provider command --command true; belay task add hello; belay task list`)
		for _, want := range []string{"belay version", "/home/agent\n", "pending"} {
			if !strings.Contains(got, want) {
				t.Errorf("%q is not in:\n%s", want, got)
			}
		}
	})
}

// ownCodex stands for an agent that came with the base image.
const ownCodex = `RUN printf '#!/bin/sh\necho codex-cli 1.2.34\n' >/usr/bin/codex && chmod `

func TestTheBasesOwnAgentIsKept(t *testing.T) {
	suite.FullOnly(t)
	engine := engines.Podman(t)
	from := base(t, engine, ownCodex+"755 /usr/bin/codex")
	for _, version := range []string{"", "1.2.34"} {
		built, _, err := build(t, engine, image.Recipe{From: from, Provider: agent.Codex, AgentVersion: version, Tag: "localhost/kept"})
		must(t, err)
		if got := inside(t, engine, built.Tag, "codex --version"); got != "codex-cli 1.2.34\n" {
			t.Errorf("with version %q, the agent says %q", version, got)
		}
	}
}

func TestAnImageThatWouldNotWorkIsNotTagged(t *testing.T) {
	suite.FullOnly(t)
	eachEngine(t, func(t *testing.T, engine engines.Engine) {
		goRoot, err := exec.Command("go", "env", "GOROOT").Output()
		must(t, err)
		for name, c := range map[string]struct {
			base   string
			recipe image.Recipe
			want   string
		}{
			"no git":          {"RUN rm /usr/bin/git", image.Recipe{Provider: agent.Command}, "the base image has neither git nor apt-get"},
			"no npm":          {"", image.Recipe{Provider: agent.ClaudeCode}, "the base image has no npm to install claude"},
			"another version": {ownCodex + "755 /usr/bin/codex", image.Recipe{Provider: agent.Codex, AgentVersion: "1.2.3"}, "the base image has no npm to install codex 1.2.3"},
			"only for root":   {ownCodex + "700 /usr/bin/codex", image.Recipe{Provider: agent.Codex}, "codex does not run for an ordinary user"},
			"not belay": {"", image.Recipe{Provider: agent.Command, Binary: filepath.Join(strings.TrimSpace(string(goRoot)), "bin", "gofmt")},
				"the binary is not a belay"},
		} {
			t.Run(name, func(t *testing.T) {
				c.recipe.From, c.recipe.Tag = base(t, engine, c.base), "localhost/broken"
				if _, _, err := build(t, engine, c.recipe); err == nil || !strings.Contains(err.Error(), "did not build localhost/broken: "+c.want) {
					t.Errorf("got %v, want %q", err, c.want)
				}
				if got := call(t, engine, "images", "--format", "{{.Repository}}"); strings.Contains(got, "localhost/broken") {
					t.Errorf("the image was tagged:\n%s", got)
				}
			})
		}
	})
}
