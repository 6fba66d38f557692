package bwrap

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox/wire"
)

// logins are where a toolchain's own directory may keep a registry's password.
var logins = []string{"etc/npmrc", "pip.conf"}

// flags leaves out what a directory that is mounted shows already.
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
		for _, name := range logins {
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
	return t.vars.With("USER=agent", "PATH="+strings.Join(slices.Concat([]string{filepath.Dir(wire.Binary)}, t.path(), []string{"/usr/local/bin", "/usr/bin", "/bin"}), ":"))
}
