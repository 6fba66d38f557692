//go:build full

package image_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/sandbox/image"
	"github.com/belay-run/belay/internal/testkit/engines"
)

func TestNpmInstallsTheRealAgents(t *testing.T) {
	engine := engines.Podman(t)
	node, npm := resolved(t, "node"), resolved(t, "npm")
	// Claude Code loads more of the C library than node does.
	more := []string{node, filepath.Dir(filepath.Dir(npm))}
	for _, name := range []string{"librt", "libdl", "libpthread"} {
		found, err := filepath.Glob("/lib/*-linux-gnu/" + name + ".so.*")
		must(t, err)
		more = append(more, found...)
	}
	for provider, program := range map[agent.Provider]string{agent.ClaudeCode: "claude", agent.Codex: "codex"} {
		t.Run(program, func(t *testing.T) {
			// The build has no network, so the base holds npm's cache of the package, and an npm that is given it.
			pinned, cache := pin(t, program), t.TempDir()
			fetch := exec.Command(npm, "install", "--cache", cache, "--prefix", t.TempDir(), "--ignore-scripts", "--no-audit", "--no-fund", pinned)
			if out, err := fetch.CombinedOutput(); err != nil {
				t.Fatalf("fetch %s: %v\n%s", pinned, err, out)
			}
			registry, err := exec.Command(npm, "config", "get", "registry").Output()
			must(t, err)
			withNode := engine
			withNode.Image = "localhost/node"
			must(t, engine.Import(withNode.Image, append(more, cache)...))
			from := base(t, withNode, "ENV npm_config_prefix=/usr/local npm_config_registry="+string(registry)+
				"RUN mkdir -p /usr/local/bin; [ -e /usr/local/bin/node ] || ln -s "+node+" /usr/local/bin/node; "+
				`printf '#!/bin/sh\nexec node `+npm+` "$@" --offline --cache `+cache+`\n' >/bin/npm; chmod 755 /bin/npm`)

			built, _, err := build(t, engine, image.Recipe{From: from, Provider: provider})
			must(t, err)
			version := pinned[strings.LastIndex(pinned, "@")+1:]
			if got := inside(t, engine, built.ID, program+" --version"); !strings.Contains(got, version) {
				t.Errorf("%s says %q, want %s", program, got, version)
			}
		})
	}
}

func resolved(t *testing.T, program string) string {
	path, err := exec.LookPath(program)
	must(t, err)
	path, err = filepath.EvalSymlinks(path)
	must(t, err)
	return path
}
