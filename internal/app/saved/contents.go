package saved

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// maxCommits bounds each list of a snapshot's commits.
const maxCommits = 200

// Contents is what a snapshot holds.
type Contents struct {
	salvage.Saved
	Head   git.OID `json:"head"`
	Branch string  `json:"branch"`
	Files  []File  `json:"files"`
	// Commits are those in it, stashes included, that the current branch lacks.
	Commits []git.Commit `json:"commits"`
	// OnBranch are its task's commits that the current branch has.
	OnBranch []git.Commit  `json:"commits_on_branch"`
	Missing  []salvage.Gap `json:"missing"`

	// Vault is the repository from which git can fetch the ref.
	Vault string `json:"vault"`
	// since is the commit that all of them stand on.
	since git.OID
}

// File is one changed path, with its two letters from git status --short.
type File struct {
	Path text.Raw `json:"path"`
	Code string   `json:"code"`
}

// Contents describes a snapshot.
func (h Handler) Contents(ctx context.Context, name string) (*Contents, error) {
	saved, err := h.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	m, err := salvage.Read(ctx, saved.Repo, saved.Commit)
	if err != nil {
		return nil, err
	}
	v, err := vault.Of(ctx, saved.Repo)
	if err != nil {
		return nil, err
	}
	saved.Repo = v.View(saved.Repo)
	c := &Contents{Saved: saved, Vault: v.Dir(), Head: m.Head, Branch: string(m.Branch), Files: []File{}, OnBranch: []git.Commit{}}
	c.Missing = append([]salvage.Gap{}, m.Missing...)
	for _, item := range m.Items {
		c.Files = append(c.Files, File{item.Path, item.Code})
	}
	head, err := saved.Repo.Resolve(ctx, "HEAD")
	if err == nil {
		err = h.findOwnCommits(ctx, c, head)
	}
	if err != nil {
		return nil, err
	}
	commits, err := saved.Repo.Commits(ctx, git.Range{Tips: append(m.Loose, m.Head), Not: []git.OID{head}, Limit: maxCommits})
	// A stash's own helper commits are no work of their own.
	c.Commits = slices.DeleteFunc(append([]git.Commit{}, commits...), func(commit git.Commit) bool {
		return strings.HasPrefix(commit.Subject, "index on ") || strings.HasPrefix(commit.Subject, "untracked files on ")
	})
	return c, err
}

// findOwnCommits sets OnBranch and since.
func (h Handler) findOwnCommits(ctx context.Context, c *Contents, head git.OID) error {
	fork, err := c.Repo.MergeBase(ctx, head, c.Head)
	c.since = fork
	if err != nil || c.TaskID == nil {
		return err
	}
	t, err := h.Home.Task(ctx, *c.TaskID)
	if fault.KindOf(err) == fault.NotFound || err == nil && t.Work.Head == "" && !t.Work.Open {
		return nil // The task was removed, or has no base in this repository.
	} else if err != nil {
		return err
	}
	if c.since, err = c.Repo.MergeBase(ctx, fork, t.Work.Base); err != nil {
		return err
	}
	commits, err := c.Repo.Commits(ctx, git.Range{Tips: []git.OID{fork}, Not: []git.OID{c.since}, Limit: maxCommits})
	c.OnBranch = append(c.OnBranch, commits...)
	return err
}

// WriteDiff writes what the snapshot's commits change, then what it holds uncommitted.
func (c *Contents) WriteDiff(ctx context.Context, w io.Writer) error {
	if c.since != c.Head {
		if err := c.Repo.WriteDiff(ctx, w, c.since, c.Head, "", nil); err != nil {
			return err
		}
	}
	return salvage.WriteDiff(ctx, w, c.Repo, c.Commit, nil)
}
