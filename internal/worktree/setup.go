package worktree

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
)

// installer is a lockfile, and the command that installs what it pins.
type installer struct{ lockfile, command string }

// installers returns a list for each ecosystem. In each list, the first lockfile that exists is used.
func installers() [][]installer {
	return [][]installer{
		{
			{"pnpm-lock.yaml", "pnpm install --frozen-lockfile"}, {"bun.lock", "bun install --frozen-lockfile"},
			{"yarn.lock", "yarn install --frozen-lockfile"}, {"package-lock.json", "npm ci"},
		},
		{
			{"uv.lock", "uv sync --frozen"}, {"poetry.lock", "poetry install"}, {"Pipfile.lock", "pipenv sync --dev"},
			{"requirements.txt", "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"},
		},
		{{"Gemfile.lock", "bundle install"}},
		{{"composer.lock", "composer install"}},
		{{"go.sum", "go mod download"}},
		{{"Cargo.lock", "cargo fetch --locked"}},
	}
}

// ProposeSetup is the command that installs the dependencies of the project at dir, or "".
func ProposeSetup(dir string) string {
	return SetupFor(func(name string) bool { return exists(filepath.Join(dir, name)) })
}

// SetupFor is ProposeSetup for a project that has the files for which has is true.
func SetupFor(has func(name string) bool) string {
	var commands []string
	for _, ecosystem := range installers() {
		if i := slices.IndexFunc(ecosystem, func(in installer) bool { return has(in.lockfile) }); i >= 0 {
			commands = append(commands, ecosystem[i].command)
		}
	}
	return strings.Join(commands, " && ")
}

// ChangesDependencies reports whether a change calls for the set-up to run again.
func ChangesDependencies(deltas []git.Delta) bool {
	all := slices.Concat(installers()...)
	return slices.ContainsFunc(deltas, func(d git.Delta) bool {
		return slices.ContainsFunc(all, func(in installer) bool { return in.lockfile == path.Base(string(d.Path)) })
	})
}
