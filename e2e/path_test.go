package e2e

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
)

// linkSystemTools makes a directory with the system's programs except any
// agent CLI or sleep inhibitor, so that no story can reach this machine's own.
var linkSystemTools = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(binDir, "system")
	err := os.Mkdir(dir, 0o755)
	// The far end of a transport is the git under test too, which need not be the system's.
	for _, name := range []string{"git", "git-receive-pack", "git-upload-pack"} {
		path, findErr := exec.LookPath(name)
		err = errors.Join(err, findErr, os.Symlink(path, filepath.Join(dir, name)))
	}
	for _, from := range []string{"/usr/bin", "/bin"} {
		entries, readErr := os.ReadDir(from)
		err = errors.Join(err, readErr)
		for _, entry := range entries {
			if name := entry.Name(); !slices.Contains([]string{"claude", "codex", "gemini", "opencode", "systemd-inhibit", "caffeinate"}, name) {
				if linkErr := os.Symlink(filepath.Join(from, name), filepath.Join(dir, name)); !errors.Is(linkErr, fs.ErrExist) {
					err = errors.Join(err, linkErr)
				}
			}
		}
	}
	return dir, err
})

func systemTools(env *testscript.Env) string {
	dir, err := linkSystemTools()
	if err != nil {
		env.T().Fatal(err)
	}
	return dir
}
