package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/disk"
	"github.com/belay-run/belay/internal/text"
)

// Worktree is one entry of git worktree list.
type Worktree struct {
	Path text.Raw
	Head OID
	// Branch is "" when HEAD is detached.
	Branch Ref
	Locked bool
	Reason string
}

// Admin changes a repository's list of worktrees. git's own commands for that
// fail when they overlap, so only one Admin exists at a time.
type Admin struct{ repo *Repo }

// Administer runs fn under a lock that keeps other belay processes from changing the list of worktrees.
func (r *Repo) Administer(ctx context.Context, fn func(Admin) error) error {
	if err := os.MkdirAll(r.shared("belay"), 0o777); err != nil {
		return err
	}
	lock := flock.New(r.shared("belay/worktrees.flock"))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	return errors.Join(fn(Admin{r}), lock.Unlock())
}

// Worktrees lists the repository's working trees, the main one first.
func (r *Repo) Worktrees(ctx context.Context) (list []Worktree, err error) {
	err = r.Administer(ctx, func(a Admin) error {
		list, err = a.List(ctx)
		return err
	})
	return list, err
}

// List is Worktrees for an Admin.
func (a Admin) List(ctx context.Context) (list []Worktree, err error) {
	out, err := a.repo.output(ctx, command("worktree", "list", "--porcelain", "-z"))
	for _, field := range records(out, "\x00") {
		name, value, _ := strings.Cut(field, " ")
		if name == "worktree" {
			list = append(list, Worktree{Path: text.Raw(value)})
		}
		w := &list[len(list)-1]
		switch name {
		case "HEAD":
			w.Head = printedOID(value)
		case "branch":
			w.Branch = Ref(value)
		case "locked":
			w.Locked, w.Reason = true, value
		}
	}
	return list, err
}

// Add registers a locked worktree at commit, with no files yet.
func (a Admin) Add(ctx context.Context, path string, commit OID, reason string) error {
	c := command("worktree", "add", "--quiet", "--detach", "--no-checkout", "--lock", "--reason="+reason, "--", path, string(commit))
	if err := a.repo.run(ctx, c); err != nil {
		return err
	}
	return disk.Sync(string(a.repo.CommonDir), path)
}

// Lock keeps git and belay from pruning a worktree. After a power cut or on a full disk,
// git worktree lock can leave a lock with no reason, which belay would mistake for the user's.
func (a Admin) Lock(path, reason string) error {
	linked, err := a.repo.Linked()
	i := slices.IndexFunc(linked, func(w *Repo) bool { return string(w.Top) == path || SameDir(string(w.Top), path) })
	if err != nil || i < 0 {
		return cmp.Or(err, fmt.Errorf("%s is no worktree", text.Path(path)))
	}
	file := linked[i].private("locked")
	if exists(file) {
		return fmt.Errorf("%s is locked already", text.Path(path))
	}
	return renameio.WriteFile(file, []byte(reason+"\n"), 0o666, renameio.WithTempDir(filepath.Dir(file)))
}

// Unlock undoes Lock.
func (a Admin) Unlock(ctx context.Context, path string) error {
	return a.repo.run(ctx, command("worktree", "unlock", "--", path))
}

// Forget drops the entry of one worktree whose directory is gone. git worktree
// prune would also drop the user's own on a disk that is not mounted.
func (a Admin) Forget(ctx context.Context, path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s still exists", path)
	}
	return a.repo.run(ctx, command("worktree", "remove", "--force", "--force", "--", path))
}

// checkout is a command that writes files through the user's filters.
func checkout(args ...string) call {
	// Even with --quiet, git shows its progress after two seconds. That would end it with SIGPIPE if belay had been killed.
	env := []string{"GIT_NO_LAZY_FETCH=0", "GIT_PROGRESS_DELAY=86400"}
	return call{args: args, env: env, timeout: longTimeout, writesFiles: true, syncsFiles: true}
}

// Fill writes the files of a worktree that was just added.
func (r *Repo) Fill(ctx context.Context) error {
	if err := r.shareKeys(ctx); err != nil {
		return err
	}
	return r.run(ctx, checkout("read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"))
}

// DetachClean is a faster Detach for a tree that is known to be clean: it looks only at the files
// that change. Unlike Detach, it may overwrite ignored files.
func (r *Repo) DetachClean(ctx context.Context, commit OID) error {
	// A reset would move a branch that is checked out.
	if err := r.run(ctx, command("update-ref", "--no-deref", "HEAD", "HEAD")); err != nil {
		return err
	}
	err := r.moveTo(ctx, string(commit), checkout("reset", "--quiet", "--merge", "--no-recurse-submodules", string(commit), "--"))
	if exitedWith(err, 128) {
		// git reset --merge refuses a file whose timestamp alone has changed.
		return r.Detach(ctx, commit)
	}
	return err
}

// Detach checks commit out. It fails rather than overwrite an edit or an ignored file.
func (r *Repo) Detach(ctx context.Context, commit OID) error {
	c := checkout("checkout", "--quiet", "--detach", "--no-overwrite-ignore", "--no-recurse-submodules", string(commit), "--")
	return r.moveTo(ctx, string(commit), c)
}

// Switch is Detach for a branch.
func (r *Repo) Switch(ctx context.Context, branch string) error {
	c := checkout("switch", "--quiet", "--no-guess", "--no-overwrite-ignore", "--no-recurse-submodules", "--", branch)
	return r.moveTo(ctx, string(BranchRef(branch)), c)
}

// Extras reports whether the tree differs from HEAD, and lists what is ignored there, in one pass.
func (r *Repo) Extras(ctx context.Context) (dirty bool, ignored []text.Raw, err error) {
	out, err := r.output(ctx, command("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal",
		"--ignored=matching", "--ignore-submodules=none"))
	for _, record := range records(out, "\x00") {
		if path, ok := strings.CutPrefix(record, "!! "); ok {
			ignored = append(ignored, text.Raw(path))
		} else {
			dirty = true
		}
	}
	return dirty, ignored, err
}

// Matching lists the ignored files that the patterns in file match.
func (r *Repo) Matching(ctx context.Context, file string) ([]text.Raw, error) {
	out, err := r.output(ctx, command("ls-files", "-z", "--others", "--ignored", "--exclude-from="+file))
	if err != nil {
		return nil, err
	}
	return r.WouldIgnore(ctx, text.Convert[text.Raw](records(out, "\x00")))
}

// LinkedWorktrees lists where the repository's linked worktrees are, without starting git.
func (r *Repo) LinkedWorktrees() (tops []text.Raw, err error) {
	linked, err := r.Linked()
	for _, worktree := range linked {
		tops = append(tops, worktree.Top)
	}
	return tops, err
}

// Linked returns the linked worktrees that the repository has on record. Their directories need not exist.
func (r *Repo) Linked() (linked []*Repo, err error) {
	entries, err := os.ReadDir(r.shared("worktrees"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		dir := r.shared("worktrees/" + entry.Name())
		// An entry that is being made or removed has no such file, and git skips it too.
		if link, err := os.ReadFile(filepath.Join(dir, "gitdir")); err == nil {
			top := filepath.Dir(absFrom(dir+"/", strings.TrimSuffix(string(link), "\n")))
			linked = append(linked, r.WorktreeNamed(text.Raw(entry.Name()), text.Raw(top)))
		}
	}
	return linked, err
}

// WorktreeName is the name of a linked worktree's entry in the repository, or "" for the main one.
func (r *Repo) WorktreeName() text.Raw {
	if r.GitDir == r.CommonDir {
		return ""
	}
	return text.Raw(filepath.Base(string(r.GitDir)))
}

// WorktreeNamed is the repository's working tree with that name and top.
func (r *Repo) WorktreeNamed(name, top text.Raw) *Repo {
	worktree := &Repo{Top: top, GitDir: r.CommonDir, CommonDir: r.CommonDir, SHA256: r.SHA256}
	if name != "" {
		worktree.GitDir = text.Raw(r.shared("worktrees/" + string(name)))
	}
	return worktree
}

// Connect writes the .git file that leads from a working tree to a git directory which lies elsewhere.
func (r *Repo) Connect() error {
	if string(r.GitDir) == r.Path(".git") {
		return nil
	}
	return renameio.WriteFile(r.Path(".git"), []byte("gitdir: "+r.GitDir+"\n"), 0o666)
}

// LeadsTo returns the git directory that the working tree's .git stands for now, or "" if there is none.
func (r *Repo) LeadsTo() string {
	dir := cmp.Or(linkedGitDir(string(r.Top)), r.Path(".git"))
	if !exists(dir + "/HEAD") {
		return ""
	}
	return dir
}

// Connected reports whether the working tree and its git directory are both there, and belong together.
func (r *Repo) Connected() bool { return SameDir(r.LeadsTo(), string(r.GitDir)) }

// Register writes the files by which git knows a working tree, and leaves its HEAD on no branch.
func (r *Repo) Register() error {
	dirs := []string{string(r.Top), r.private("refs")}
	if exists(r.shared("reftable")) {
		dirs = append(dirs, r.private("reftable"))
	}
	for _, dir := range dirs {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
	}
	files := map[string]string{"HEAD": "ref: refs/heads/unborn"}
	if exists(r.shared("reftable")) {
		files["HEAD"] = "ref: refs/heads/.invalid"
	}
	if r.GitDir != r.CommonDir {
		files["commondir"], files["gitdir"] = "../..", r.Path(".git")
	}
	for name, line := range files {
		if err := os.WriteFile(r.private(name), []byte(line+"\n"), 0o666); err != nil {
			return err
		}
	}
	return nil
}

// LockedByBelay reports whether this is a worktree that belay has locked for a task or a feature.
func (r *Repo) LockedByBelay() bool {
	reason, _ := os.ReadFile(r.private("locked")) // Most are not locked.
	return strings.HasPrefix(string(reason), "belay: ")
}

// gitsOwn matches the names that git and belay use in a git directory.
var gitsOwn = text.Pattern(`^([A-Z_]+|objects|refs|reftable|logs|hooks|info|branches|remotes|modules|worktrees|lfs|rr-cache|common|description|` +
	`config.*|index|packed-refs|shallow|sequencer|rebase-.*|sharedindex\..*|gc\..*|fsmonitor.*|belay.*|tmp_.*|.*\.lock)$`)

// shareKeys links into a worktree's own git directory what other programs keep in the repository's. Git-crypt looks for its key there.
func (r *Repo) shareKeys(ctx context.Context) error {
	config, err := r.Config(ctx)
	if err != nil || !slices.ContainsFunc(config.Subsections("filter"), func(name string) bool { return name != "lfs" }) {
		return err
	}
	entries, err := os.ReadDir(string(r.CommonDir))
	for _, entry := range entries {
		if name := entry.Name(); !gitsOwn().MatchString(name) && !exists(r.private(name)) {
			err = errors.Join(err, os.Symlink("../../"+name, r.private(name)))
		}
	}
	return err
}

// Strays returns the directories beside the repository that were its worktrees, and that it no longer has on record.
func (r *Repo) Strays() (strays []*Repo) {
	parent := filepath.Dir(string(r.Top))
	entries, _ := os.ReadDir(parent) // A directory that cannot be listed shows none.
	for _, entry := range entries {
		top := filepath.Join(parent, entry.Name())
		if dir := linkedGitDir(top); entry.IsDir() && filepath.Dir(dir) == r.shared("worktrees") && !exists(dir) {
			strays = append(strays, r.WorktreeNamed(text.Raw(filepath.Base(dir)), text.Raw(top)))
		}
	}
	return strays
}

// NamesGitDir reports whether a linked worktree's .git file names its git directory, which need not exist.
func (r *Repo) NamesGitDir() bool { return linkedGitDir(string(r.Top)) == string(r.GitDir) }

// linkedGitDir is the directory that the .git file in top names, or "" if there is no such file.
func linkedGitDir(top string) string {
	if info, err := os.Stat(top + "/.git"); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	link, err := os.ReadFile(top + "/.git")
	if err != nil {
		return ""
	}
	return absFrom(top+"/", strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir: ")))
}
