package git

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

// Git syncs no working file, and none of the files by which it knows a worktree. A power cut can leave those empty.

// Checkout leads a working tree from one commit to another. It is on record until its files are on the disk.
type Checkout struct {
	Repo *Repo `json:"repo"`
	From OID   `json:"from"`
	// To is a commit or a branch.
	To string `json:"to"`
}

const checkoutsDir = "checkouts"

func (c Checkout) file() string {
	return c.Repo.OwnFile(checkoutsDir + "/" + hashOf([]byte(c.Repo.GitDir)))
}

// Forget takes the checkout off the record.
func (c Checkout) Forget() error { return os.RemoveAll(c.file()) }

// moveTo runs the checkout c, which leads to the revision to.
func (r *Repo) moveTo(ctx context.Context, to string, c call) error {
	from, err := r.Resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	begun := Checkout{r, from, to}
	data, err := json.Marshal(begun)
	if err = errors.Join(err, os.MkdirAll(r.OwnFile(checkoutsDir), 0o777)); err != nil {
		return err
	}
	if err := renameio.WriteFile(begun.file(), data, 0o666, renameio.WithTempDir(r.OwnFile(""))); err != nil {
		return err
	}
	return errors.Join(r.run(ctx, c), begun.Forget())
}

// CheckoutsBefore returns the checkouts in the repository's working trees that began before a moment, and are still on record.
func (r *Repo) CheckoutsBefore(moment time.Time) (begun []Checkout, err error) {
	entries, _ := os.ReadDir(r.OwnFile(checkoutsDir)) // It is not there before the first checkout.
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || !info.ModTime().Before(moment) {
			continue
		}
		var cut Checkout
		data, err := os.ReadFile(r.OwnFile(checkoutsDir + "/" + entry.Name()))
		if err != nil {
			return nil, err
		}
		// The record of a repository that has been copied is about the original.
		if json.Unmarshal(data, &cut) == nil && cut.Repo != nil && cut.Repo.CommonDir == r.CommonDir {
			begun = append(begun, cut)
		}
	}
	return begun, nil
}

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
