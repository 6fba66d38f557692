// Package statedir lays out .belay/, the directory where a project keeps its
// store, its settings and its artifacts.
package statedir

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

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/userdir"
)

// Dir is the state directory of the project at Root.
type Dir struct{ Root string }

// At returns the state directory that a project at dir would have.
func At(dir string) (Dir, error) {
	root, err := git.RealPath(dir)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return Dir{}, fault.Usage.Errorf("cannot work in %s: %w", dir, err)
	}
	return Dir{root}, nil
}

// Find returns the project that contains dir.
func Find(dir string) (Dir, error) {
	start, err := At(dir)
	if err != nil {
		return Dir{}, err
	}
	for d := start; ; d.Root = filepath.Dir(d.Root) {
		if _, err := os.Stat(d.Store()); !errors.Is(err, fs.ErrNotExist) {
			return d, err
		}
		// A worktree lies outside its project.
		if owner := (Dir{userdir.Owner(d.Root)}); owner.Root != "" {
			if _, err := os.Stat(owner.Store()); err == nil {
				return owner, nil
			}
		}
		if d.Root == filepath.Dir(d.Root) {
			return Dir{}, fault.Usage.Errorf("%s is not in a belay project; start one with: belay init", start.Root)
		}
	}
}

// Path is the path of something in the directory.
func (d Dir) Path(names ...string) string {
	return filepath.Join(append([]string{d.Root, scan.StateDir}, names...)...)
}

// Store is the database.
func (d Dir) Store() string { return d.Path("state.db") }

// Config is the project's own config.yaml.
func (d Dir) Config() string { return d.Path("config.yaml") }

// Sandbox is the file that says what a sandbox may do. A feature has that of its project.
func (d Dir) Sandbox() string { return Dir{d.Family()}.Path("sandbox.yaml") }

// Cache is one of the package caches of the project's sandboxes.
func (d Dir) Cache(name string) string { return Dir{d.Family()}.Path("cache", name) }

// FleetID is a link whose target tells the project's work on a fleet from that of others.
func (d Dir) FleetID() string { return d.Path("fleet-id") }

// Scratch holds sandboxes that last for one command.
func (d Dir) Scratch() string { return d.Path("scratch") }

// Artifacts holds transcripts and carries.
func (d Dir) Artifacts() string { return d.Path("artifacts") }

// TrashDir holds ignored files that were moved out of harm's way.
func (d Dir) TrashDir() string { return d.Path("artifacts", "kept") }

// Carry is the carry file of a task.
func (d Dir) Carry(id task.ID) string { return d.Path("artifacts", id.String()+donecheck.CarrySuffix) }

// Transcript is the transcript of one attempt.
func (d Dir) Transcript(id task.ID, attempt int) string {
	return d.Path("artifacts", fmt.Sprintf("%d_attempt_%d.log", id, attempt))
}

// Reproduction is the transcript of a task's reproduction that starts at the given time.
func (d Dir) Reproduction(id task.ID, at time.Time) string {
	return d.Path("artifacts", fmt.Sprintf("%d_reproduction_%s.log", id, at.UTC().Format("20060102T150405.000000Z")))
}

// Log is the output of a detached run, or the transcript of a plan, that starts at the given time.
func (d Dir) Log(kind string, at time.Time) string {
	return d.Path("artifacts", kind+"-"+at.UTC().Format("20060102T150405.000Z")+".log")
}

// LastTask is the highest id that an artifact is named for, or 0.
func (d Dir) LastTask() (last task.ID, err error) {
	entries, err := os.ReadDir(d.Artifacts())
	for _, entry := range entries {
		prefix, _, _ := strings.Cut(entry.Name(), "_")
		if id, err := task.ParseID(prefix); err == nil {
			last = max(last, id)
		}
	}
	return last, err
}

// Protect creates the directory and keeps git away from it. It is excluded, so
// that it is never added, and is itself an empty repository, because git clean
// -fdx and git stash --all take a directory that is only ignored.
func (d Dir) Protect(repo *git.Repo) error {
	if err := os.MkdirAll(d.Artifacts(), 0o700); err != nil {
		return err
	}
	if _, err := os.Stat(d.Path(".git", "HEAD")); err != nil {
		if err := git.MarkAsRepository(d.Path()); err != nil {
			return err
		}
	}
	if repo == nil {
		return nil
	}
	prefix, err := repo.Prefix(d.Root)
	if err != nil {
		return err
	}
	return addLine(repo.ExcludeFile(), excludeLine(prefix))
}

func excludeLine(prefix string) string { return git.IgnoreLine(prefix + scan.StateDir + "/") }

func hasLine(data []byte, line string) bool {
	return slices.Contains(strings.Split(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n"), line)
}

func addLine(path, line string) error {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if hasLine(data, line) {
		return nil
	}
	if len(data) > 0 && data[len(data)-1] != '\n' {
		line = "\n" + line
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(line + "\n")
	return errors.Join(err, f.Sync(), f.Close())
}

// Worktrees is the directory, outside the project, that holds its worktrees by default.
func (d Dir) Worktrees() (string, error) { return userdir.Path("worktrees", userdir.NameFor(d.Root)) }

// Features has a link to the worktree of each of the project's features.
func (d Dir) Features() string { return d.Path("features") }

// Feature is the name of the feature that this project is, or "".
func (d Dir) Feature() string {
	_, name := d.split()
	return name
}

// Family is the root of the main project: this one, or the one that this is a feature of.
func (d Dir) Family() string {
	root, _ := d.split()
	return root
}

// Command is how to call belay on this project. A feature is mostly run from outside it.
func (d Dir) Command() string {
	if d.Feature() == "" {
		return "belay"
	}
	return "belay -C " + text.Path(d.Shown())
}

// Shown is the path by which people know the project. That of a feature leads through its link in the main project.
func (d Dir) Shown() string {
	family, below := d.cut()
	if below == "" {
		return d.Root
	}
	return filepath.Join(Dir{family}.Features(), below)
}

func (d Dir) split() (family, feature string) {
	family, below := d.cut()
	feature, _, _ = strings.Cut(below, "/")
	return family, feature
}

// cut returns the main project and, for a feature, the path to it from the directory of features.
func (d Dir) cut() (family, below string) {
	const features = "/" + userdir.Features + "/"
	for rest := d.Root; strings.Contains(rest, features); {
		_, rest, _ = strings.Cut(rest, features)
		above := strings.TrimSuffix(d.Root, features+rest)
		if project, inside := strings.CutSuffix(above, "/"+scan.StateDir); inside {
			return project, rest
		} else if owner := userdir.Owner(above); owner != "" {
			return owner, rest
		}
	}
	return d.Root, ""
}

// Checkout is [Dir.Repo] for a command that needs a repository.
func (d Dir) Checkout(ctx context.Context) (*git.Repo, error) {
	repo, err := d.Repo(ctx)
	if repo == nil && err == nil {
		err = fault.Usage.Errorf("this is not a git repository; make it one with: git init")
	}
	return repo, err
}

// HasLine reports whether the file at path has line. A file that cannot be read has none.
func HasLine(path, line string) bool {
	data, _ := os.ReadFile(path)
	return hasLine(data, line)
}

// DropLine takes line out of the file at path.
func DropLine(path, line string) error {
	data, err := os.ReadFile(path)
	var kept strings.Builder
	for one := range strings.Lines(string(data)) {
		if strings.TrimRight(one, "\r\n") != line {
			kept.WriteString(one)
		}
	}
	// The file may be a link, which a rename would replace.
	target, linkErr := filepath.EvalSymlinks(path)
	if err = cmp.Or(err, linkErr); err != nil {
		return err
	}
	return renameio.WriteFile(target, []byte(kept.String()), 0o644)
}
