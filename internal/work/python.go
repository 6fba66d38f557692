package work

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/proc"
)

// ownCode makes Python import the code in dir, a worktree. An editable install
// of the project would otherwise lead back to the user's own checkout.
func ownCode(env proc.Env, project, dir string) proc.Env {
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	roots := editable(project, env.Get("VIRTUAL_ENV"), env.Get("CONDA_PREFIX"), filepath.Join(project, ".venv"), filepath.Join(project, "venv"))
	if slices.ContainsFunc([]string{"pyproject.toml", "setup.py", "setup.cfg"}, exists) {
		roots = append(roots, "src", ".")
	}
	var paths []string
	for _, root := range roots {
		if path := filepath.Join(dir, root); exists(root) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		return env
	}
	paths = append(paths, filepath.SplitList(env.Get("PYTHONPATH"))...)
	// uv and poetry install into VIRTUAL_ENV, which would point the user's environment at the worktree.
	return env.Without("VIRTUAL_ENV").With("PYTHONPATH=" + strings.Join(paths, string(os.PathListSeparator)))
}

// editable lists the project's directories that the environments' .pth files name, relative to it.
func editable(project string, environments ...string) (roots []string) {
	for _, environment := range slices.DeleteFunc(environments, func(dir string) bool { return dir == "" }) {
		tree := os.DirFS(environment)
		files, _ := fs.Glob(tree, "lib/python*/site-packages/*.pth") // The pattern is valid.
		for _, file := range files {
			lines, _ := fs.ReadFile(tree, file) // Python skips one that it cannot read, too.
			for line := range strings.Lines(string(lines)) {
				if root, err := filepath.Rel(project, strings.TrimSpace(line)); err == nil && filepath.IsLocal(root) {
					roots = append(roots, root)
				}
			}
		}
	}
	return roots
}
