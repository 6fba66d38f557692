package sandbox_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/executor/executortest"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

// installing starts each layout's script, which runs in HOME. $REAL is this machine's program.
const installing = `
put() { mkdir -p "$(dirname "$1")"; cat >"$1"; chmod +x "$1"; }
copy() { mkdir -p "$(dirname "$2")"; cp -RLl "$1" "$2" 2>/dev/null || { rm -rf "$2"; cp -RL "$1" "$2"; }; }
link() { mkdir -p "$(dirname "$2")"; ln -s "$1" "$2"; }
module() { echo "print('$2')" | put "$1/greeting.py"; }
venv() { "$1" -m venv --without-pip "$2"; module "$2"/lib/python*/site-packages "$3"; }
`

// markers are the user's own, wherever the toolchains are.
var markers = []string{
	".local/share/other/marker", ".local/share/x/history", ".local/state/marker", ".local/bin/private", ".cargo/credentials.toml",
	".npmrc", "go/src/marker", ".config/pip/pip.conf", ".ssh/marker", ".nvm/marker", "bin/private", "marker",
}

// pyenv's shims are scripts that name its root, as these do.
const pyenv = `
	mkdir -p .pyenv/versions/3.99/bin .pyenv/versions/3.99/lib; echo 3.99 >.pyenv/version
	copy "$REAL" .pyenv/versions/3.99/bin/python3
	printf '#!/usr/bin/env bash\nexec "$PYENV_ROOT/versions/$(cat "$PYENV_ROOT/version")/bin/$2" "${@:3}"\n' | put .pyenv/libexec/pyenv
	printf '#!/usr/bin/env bash\nexport PYENV_ROOT="%s"\nexec "$PYENV_ROOT/libexec/pyenv" exec "${0##*/}" "$@"\n' "$HOME/.pyenv" | put .pyenv/shims/python3
`

const python = "/usr/bin/python3"

// In path, line and want, ~ stands for HOME.
var layouts = []struct{ name, real, install, path, line, want string }{
	{"nvm with a global package", "node", `v=.nvm/versions/node/v99; copy "$REAL" $v/bin/node
		printf '#!/usr/bin/env node\nconsole.log(require("words"), process.execPath.includes(".nvm"))' | put $v/lib/node_modules/greet/cli.js
		echo 'module.exports = "hello"' | put $v/lib/node_modules/greet/node_modules/words/index.js
		link ../lib/node_modules/greet/cli.js $v/bin/greet; echo secret | put $v/etc/npmrc`,
		"~/.nvm/versions/node/v99/bin", "greet; cat ~/.nvm/versions/node/v99/etc/npmrc", "hello true"},
	{"pyenv", python, pyenv, "~/.pyenv/shims", `python3 -c 'import json, sys; print(sys.executable)'`, "~/.pyenv/versions/3.99/bin/python3"},
	{"a link to a version that is one file", "sh", `printf '#!/bin/sh\necho hello' | put .local/share/x/versions/1.2
		link "$HOME/.local/share/x/versions/1.2" .local/bin/x`, "~/.local/bin", "x", "hello"},
	{"a link to a version that is a directory", "sh", `echo hello | put .local/share/x/versions/1.2/words
		printf '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/words"' | put .local/share/x/versions/1.2/x
		link ../share/x/versions/1.2/x .local/bin/x`, "~/.local/bin", "x", "hello"},
	{"pipx", python, pyenv + `v=$HOME/.local/share/pipx/venvs/greet; venv "$HOME/.pyenv/versions/3.99/bin/python3" "$v" hello
		printf '#!%s\nimport greeting' "$v/bin/python" | put "$v/bin/greet"; link "$v/bin/greet" .local/bin/greet`, "~/.local/bin", "greet", "hello"},
	{"a script that pip has wrapped in sh", python, pyenv + `v=$HOME/.local/share/uv/tools/greet; venv "$HOME/.pyenv/versions/3.99/bin/python3" "$v" hello
		printf '#!/bin/sh\nexec "%s" -m greeting' "$v/bin/python" | put "$v/bin/greet"; link "$v/bin/greet" .local/bin/greet`, "~/.local/bin", "greet", "hello"},
	{"pip --user", python, `module "$("$REAL" -m site --user-site)" hello; printf '#!%s\nimport greeting' "$REAL" | put .local/bin/greet`, "~/.local/bin", "greet", "hello"},
	{"pip --user without a script", python, `module "$("$REAL" -m site --user-site)" hello`, "~/.local/bin", "python3 -m greeting", "hello"},
	{"rustup", "rustup", `copy "$REAL" .cargo/bin/rustup; link rustup .cargo/bin/cargo; ln .cargo/bin/rustup .cargo/bin/rustc
		for tool in cargo rustc; do printf '#!/bin/sh\necho %s' $tool | put .rustup/toolchains/mine/bin/$tool; done
		printf 'version = "12"\ndefault_toolchain = "mine"\n' >.rustup/settings.toml`, "~/.cargo/bin", "cargo && rustc", "cargo\nrustc"},
	{"a Go SDK", "go", `root=$(GOTOOLCHAIN=local GO111MODULE=off HOME=/nonexistent "$REAL" env GOROOT)
		for part in bin/go pkg/tool VERSION src/unsafe; do copy "$root/$part" sdk/go1/$part; done
		printf '#!/bin/sh\necho linted' | put go/bin/golangci-lint; mkdir -p go/pkg/mod`,
		"~/sdk/go1/bin:~/go/bin", "go list -f '{{.Dir}}' unsafe && go tool compile -V >/dev/null && golangci-lint", "~/sdk/go1/src/unsafe\nlinted"},
	{"a script in ~/bin", "sh", `mkdir lib; printf '#!/bin/sh\necho hello' | put bin/greet`, "~/bin", "greet", "hello"},
	{"shims among the user's data", "sh", `printf '#!/bin/sh\necho hello' | put .local/share/shims/greet`, "~/.local/share/shims", "greet", "hello"},
}

func TestToolchainsRunAndTheRestOfHomeIsHidden(t *testing.T) {
	engines.RequireBubblewrap(t)
	for _, layout := range layouts {
		for _, home := range []string{"home", "linked"} {
			if home == "linked" && !slices.Contains([]string{"pyenv", "pipx", "pip --user", "rustup"}, layout.name) {
				continue
			}
			t.Run(layout.name+"/"+home, func(t *testing.T) {
				program, err := exec.LookPath(layout.real)
				if err != nil {
					t.Skip("skipped:", err)
				}
				p := executortest.NewProject(t, "")
				p.Root.Sh("mkdir ../home; ln -s home ../linked")
				home := p.Root.Path("../" + home)
				expand := strings.NewReplacer("~", home).Replace
				for name, value := range map[string]string{"HOME": home, "REAL": program, "GOROOT": "", "RUSTUP_HOME": "", "RUSTUP_TOOLCHAIN": "", "PYTHONUSERBASE": ""} {
					t.Setenv(name, value)
				}
				git, err := exec.LookPath("git")
				if err != nil {
					t.Fatal(err)
				}
				t.Setenv("PATH", expand(layout.path)+":/usr/bin:/bin:"+filepath.Dir(git))
				user := gittest.At(t, home)
				user.Sh(installing + layout.install)
				line := expand(layout.line) + "\nfor file in"
				for _, marker := range markers {
					user.Write(marker, "# secret\n")
					line += " " + user.Path(marker) + " " + p.Root.Path("../home/"+marker)
				}
				line += `; do test ! -e "$file" || echo "$file is visible"; done`

				e, err := mirror(t, p, task.Sandbox, expand(layout.line))
				if err != nil {
					t.Fatal(err)
				}
				var output strings.Builder
				if exit, err := e.Exec(t.Context(), p.Command(line), &output); err != nil || !exit.Passed() || output.String() != expand(layout.want)+"\n" {
					t.Errorf("%s %s (%v) and printed:\n%s\nwant:\n%s", layout.line, exit, err, &output, expand(layout.want))
				}
			})
		}
	}
}

func TestNoPasswordOfARegistryIsInside(t *testing.T) {
	engines.RequireBubblewrap(t)
	p := executortest.NewProject(t, "")
	t.Setenv("GOPROXY", "https://me:hunter2@go.example")
	t.Setenv("NPM_TOKEN", "hunter2")
	t.Setenv("npm_config_registry", "https://me:hunter2@npm.example")
	e, err := mirror(t, p, task.Sandbox)
	if err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	_, err = e.Exec(t.Context(), p.Command("env"), &output)
	if got := output.String(); err != nil || strings.Contains(got, "hunter2") || strings.Contains(got, os.Getenv("HOME")+"\n") ||
		!strings.Contains(got, "GOPROXY=https://go.example\n") || !strings.Contains(got, "npm_config_registry=https://npm.example\n") {
		t.Errorf("the environment is (%v):\n%s", err, got)
	}
}
