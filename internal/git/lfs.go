package git

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// LFSID is the SHA-256 of a file that Git LFS stores.
type LFSID string

// Valid reports whether id is a well-formed SHA-256.
func (id LFSID) Valid() bool {
	return len(id) == 64 && strings.Trim(string(id), "0123456789abcdef") == ""
}

// LFSStore is a directory of Git LFS objects, laid out as Git LFS does.
type LFSStore string

// LFS returns the repository's LFS store, as config places it. The store need not exist.
func (r *Repo) LFS(config Config) LFSStore {
	dir := cmp.Or(config.Get("lfs.storage"), "lfs")
	if !filepath.IsAbs(dir) {
		dir = r.shared(dir)
	}
	return LFSStore(filepath.Join(dir, "objects"))
}

// Exists reports whether anything was ever stored.
func (s LFSStore) Exists() bool { return exists(string(s)) }

// Path is where the file with a valid id is kept.
func (s LFSStore) Path(id LFSID) string {
	return filepath.Join(string(s), string(id[:2]), string(id[2:4]), string(id))
}

// Has reports whether the file is there.
func (s LFSStore) Has(id LFSID) bool { return exists(s.Path(id)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// List names every file in the store.
func (s LFSStore) List() (ids []LFSID) {
	paths, _ := fs.Glob(os.DirFS(string(s)), "??/??/*") // The pattern is valid.
	for _, path := range paths {
		if id := LFSID(filepath.Base(path)); id.Valid() {
			ids = append(ids, id)
		}
	}
	return ids
}

// LFSFiles lists the files that a commit points to.
func (r *Repo) LFSFiles(ctx context.Context, commit OID) (ids []LFSID, err error) {
	err = withTempDir(func(dir string) error {
		// Git LFS would otherwise create its directories in the repository.
		out, err := r.output(ctx, command("lfs", "ls-files", "--long", string(commit)).withConfig("lfs.storage="+dir))
		for _, line := range records(out, "\n") {
			if id, _, _ := strings.Cut(line, " "); LFSID(id).Valid() {
				ids = append(ids, LFSID(id))
			}
		}
		return err
	})
	return ids, err
}

// uploadLFS does for a push without hooks what Git LFS's pre-push hook would.
func (r *Repo) uploadLFS(ctx context.Context, p Push, push call) error {
	config, err := r.Config(ctx)
	if err != nil || len(r.LFS(config).List()) == 0 {
		return err
	}
	to := cmp.Or(p.Remote, string(p.URL))
	push.args = []string{"lfs", "pre-push", "--", to, string(cmp.Or(p.URL, URL(to)))}
	if err := push.input(r.PrePushInput(p.Updates, nil)).run(ctx, string(r.Top)); err != nil {
		return fmt.Errorf("upload the LFS objects: %w", withoutCredentials(err))
	}
	return nil
}
