package git

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Git syncs none of the files by which it knows a worktree, so a power cut can leave those empty.

// ForgetHalfAdded removes the entries of the worktrees whose adding began before a moment and was cut off.
// Such an entry has an unfinished file, which makes git fail in the other worktrees too. It has no index, and so no work.
func (r *Repo) ForgetHalfAdded(moment time.Time) (err error) {
	entries, _ := os.ReadDir(r.shared("worktrees")) // Most repositories have none.
	for _, entry := range entries {
		dir := r.shared("worktrees/" + entry.Name())
		torn := func(name string) bool {
			// At first, git gives HEAD a name of zeros.
			content, err := os.ReadFile(filepath.Join(dir, name))
			return errors.Is(err, fs.ErrNotExist) || err == nil && strings.Trim(string(content), "0\n") == ""
		}
		info, statErr := entry.Info()
		if statErr == nil && info.ModTime().Before(moment) && !exists(dir+"/index") && slices.ContainsFunc([]string{"HEAD", "commondir", "gitdir"}, torn) {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return err
}
