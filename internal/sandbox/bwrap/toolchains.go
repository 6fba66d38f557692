package bwrap

import (
	"bufio"
	"cmp"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/scan"
)

// usualPrograms are the programs that are mounted wherever PATH finds them.
const usualPrograms = `git git-lfs sh bash make cmake ninja just task gcc g++ cc clang rg jq go gofmt golangci-lint
	node npm npx corepack pnpm yarn bun deno tsc python python3 pip pip3 uv uvx poetry pipenv pytest ruff mypy tox pre-commit
	cargo rustc rustup rustfmt rustdoc cargo-clippy cargo-fmt ruby bundle rake java javac mvn gradle php composer dotnet zig lefthook`

// locationVars say where a toolchain is, and versionVars choose among its versions.
var (
	locationVars = []string{"GOROOT", "JAVA_HOME", "DOTNET_ROOT"}
	versionVars  = []string{"PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN"}
)

// personal are the directories of a home that hold the user's data and keys, even if tools are installed there too.
var personal = []string{".local/share", ".local/state", ".config", ".cache", ".cargo", ".ssh"}

// maxLinks bounds a chain of links and interpreters.
const maxLinks = 20

// toolchains is what must be visible inside for some programs to run, each at its own path.
type toolchains struct {
	Hidden
	// binds maps each path inside to its source on the host, and links maps each symlink to its target.
	binds, links map[string]string
	vars         proc.Env
}

func findToolchains(hidden Hidden, programs []string) *toolchains {
	t := &toolchains{Hidden: hidden, binds: map[string]string{}, links: map[string]string{}}
	for _, name := range programs {
		t.add(name, true, 0)
	}
	for name := range strings.FieldsSeq(usualPrograms) {
		t.add(name, false, 0)
	}
	// pip --user installs there, with or without a program.
	local := filepath.Join(hidden.Home, ".local")
	libraries, _ := fs.Glob(os.DirFS(local), "lib*/python*") // The pattern is valid.
	for _, dir := range libraries {
		if t.addDir(filepath.Join(local, dir)) {
			t.vars = t.vars.With("PYTHONUSERBASE=" + local)
		}
	}
	for _, name := range locationVars {
		if dir := os.Getenv(name); dir != "" && t.addDir(dir) {
			t.vars = append(t.vars, name+"="+dir)
		}
	}
	for _, name := range versionVars {
		if value := os.Getenv(name); value != "" {
			t.vars = append(t.vars, name+"="+value)
		}
	}
	return t
}

// add mounts what a program needs to run inside. A file of the project is shown only if a command names it.
func (t *toolchains) add(name string, named bool, depth int) {
	path := name
	if !filepath.IsAbs(name) {
		path, named = t.lookPath(name), false
	}
	file, err := filepath.EvalSymlinks(path)
	if info, statErr := os.Stat(file); err != nil || statErr != nil || !info.Mode().IsRegular() || depth > maxLinks || wire.Reserved(path) ||
		t.private(file) && (!named || strings.Contains(file, "/.git/") || strings.Contains(file, "/"+scan.StateDir+"/")) {
		return
	}
	if path = filepath.Clean(path); path != file && !inSystem(path) {
		t.links[path] = file
	}
	// A virtual environment's python is a symlink, and finds its packages by that link's location.
	if environment := filepath.Dir(filepath.Dir(path)); exists(environment, "pyvenv.cfg") && t.addDir(environment) {
		t.addLinks(path)
	}
	if t.binds[file] != "" || inSystem(file) {
		return
	}
	t.binds[file] = file
	t.addInstallation(file)
	// Behind a linked directory, a shim names its installation as PATH does.
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && path != file {
		t.addInstallation(path)
	}
	// Where its path is long, pip starts the environment's python from sh.
	if exists(filepath.Dir(filepath.Dir(file)), "pyvenv.cfg") {
		t.add(filepath.Join(filepath.Dir(file), "python"), false, depth+1)
	}
	if interpreter := interpreterOf(file); interpreter != "" {
		t.add(interpreter, false, depth+1)
	}
}

// addLinks recreates each symlink of a chain that starts in a mounted directory.
func (t *toolchains) addLinks(path string) {
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			return
		}
		path = filepath.Join(filepath.Dir(path), target)
		if filepath.IsAbs(target) {
			path = target
		}
		if file, err := filepath.EvalSymlinks(path); err == nil && file != path && !inSystem(path) {
			t.links[path] = file
		}
	}
}

// lookPath searches PATH, but skips the project's own directories, such as that of a virtual environment.
func (t *toolchains) lookPath(name string) string {
	for _, dir := range t.path() {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() && info.Mode()&0o111 != 0 {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

func (t *toolchains) path() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) || t.private(dir) })
}

// addInstallation adds the directory that a program was installed with.
func (t *toolchains) addInstallation(file string) {
	dir := filepath.Dir(file)
	prefix, local := filepath.Dir(dir), filepath.Join(t.Home, ".local")
	modules, _, packaged := strings.Cut(file, "/node_modules/")
	brew, _, brewed := strings.Cut(file, "/Cellar/")
	switch {
	case packaged:
		t.addDir(modules + "/node_modules")
	case brewed:
		for _, name := range []string{"Cellar", "opt", "lib"} {
			t.addDir(filepath.Join(brew, name))
		}
	case filepath.Base(dir) == "shims":
		// pyenv, rbenv and similar tools keep every version beside their shims.
		t.addDir(prefix)
	case exists(dir, "rustup"):
		if home := cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(t.Home, ".rustup")); t.addDir(home) {
			t.vars = append(t.vars, "RUSTUP_HOME="+home)
		}
	case prefix == local:
		// The rest of it is the user's data.
		t.addDir(filepath.Join(local, "lib"))
	case filepath.Base(prefix) == "versions":
		t.addDir(dir)
	case filepath.Base(dir) == "bin" && !exists(prefix, ".git") && (exists(prefix, "lib") || exists(prefix, "libexec") || exists(prefix, "pkg/tool")):
		t.addDir(prefix)
	}
}

// addDir mounts dir and reports true, unless dir is or contains something that must stay hidden.
func (t *toolchains) addDir(dir string) bool {
	source, err := filepath.EvalSymlinks(dir)
	holds := func(hidden string) bool { return policy.Within(hidden, source) }
	holdsPersonal := func(name string) bool {
		path, err := filepath.EvalSymlinks(filepath.Join(t.Home, name))
		return err == nil && holds(path)
	}
	switch {
	case err != nil || !filepath.IsAbs(dir):
		return false
	case inSystem(source) && inSystem(dir):
		return true
	case t.private(source) || holds(t.Home) || slices.ContainsFunc(t.Private, holds) ||
		slices.ContainsFunc(personal, holdsPersonal) || wire.Reserved(dir):
		return false
	}
	t.binds[filepath.Clean(dir)] = source
	return true
}

func (t *toolchains) private(path string) bool {
	return slices.ContainsFunc(t.Private, func(dir string) bool { return policy.Within(path, dir) })
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// interpreterOf reads a script's first line. A file that cannot be read has none.
func interpreterOf(file string) string {
	f, _, err := scan.OpenFile(file)
	if err != nil {
		return ""
	}
	line, _ := bufio.NewReader(io.LimitReader(f, 512)).ReadString('\n')
	_ = f.Close()
	rest, script := strings.CutPrefix(line, "#!")
	for word := range strings.FieldsSeq(rest) {
		if script && filepath.Base(word) != "env" && word[0] != '-' {
			return word
		}
	}
	return ""
}

// credentialFiles are where a toolchain's own directory may keep a registry's password. They are hidden inside.
var credentialFiles = []string{"etc/npmrc", "pip.conf"}

// flags returns bubblewrap's flags for the toolchains. It skips paths that a mounted directory shows already.
func (t *toolchains) flags() (flags []string) {
	shown := func(path string) bool {
		for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
			if t.binds[dir] != "" {
				return true
			}
		}
		return false
	}
	for _, path := range slices.Sorted(maps.Keys(t.binds)) {
		if !shown(path) {
			flags = append(flags, "--ro-bind", t.binds[path], path)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(t.binds)) {
		for _, name := range credentialFiles {
			if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
				flags = append(flags, "--dev-bind", os.DevNull, filepath.Join(dir, name))
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(t.links)) {
		if !shown(path) {
			flags = append(flags, "--symlink", t.links[path], path)
		}
	}
	return flags
}

func (t *toolchains) env() proc.Env {
	dirs := slices.Concat([]string{filepath.Dir(wire.Binary)}, t.path(), []string{"/usr/local/bin", "/usr/bin", "/bin"})
	return t.vars.With("USER=agent", "PATH="+strings.Join(dirs, ":"))
}
