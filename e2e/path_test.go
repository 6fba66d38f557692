package e2e

import (
	"errors"
	"io/fs"
	"os"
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
