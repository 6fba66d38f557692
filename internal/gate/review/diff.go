package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// seen is the added lines, the names and the contents that the reviewer has been shown.
type seen struct {
	lines map[string]bool
	blobs map[git.OID]bool
}

func newSeen() seen { return seen{map[string]bool{}, map[git.OID]bool{}} }

// newName marks a patch's file name as shown, and reports whether the patch creates a name
// that was not shown before. The reviewer must see it: a name is published too.
func (s seen) newName(p *git.Patch) bool {
	names, rest, _ := strings.Cut(string(p.Header), "\n")
	known := s.lines[names]
	s.lines[names] = true
	return !known && (strings.HasPrefix(rest, "new file") || strings.HasPrefix(rest, "similarity"))
}

func added(p *git.Patch) (lines []string) {
	for line := range strings.Lines(string(p.Hunks)) {
		if line[0] == '+' {
			lines = append(lines, line)
		}
	}
	return lines
}

// readDiff writes the diff between two commits, and lists its files.
func (c *Change) readDiff(ctx context.Context, s *section, repo *git.Repo, from, to git.OID, shown seen) ([]git.Delta, error) {
	var deltas []git.Delta
	err := git.Together(func() (err error) {
		deltas, err = repo.Deltas(ctx, from, to)
		return err
	}, func() error {
		return c.readPatches(ctx, s, repo, from, to, shown, func(*git.Patch) bool { return true })
	})
	for _, delta := range deltas {
		how := "changed"
		if delta.Old.Mode == "" {
			how = "added"
		} else if delta.New.Mode == "" {
			how = "deleted"
		}
		if s.kind == uncommitted {
			how += ", not committed"
		}
		// Every part repeats this list, and several pushes often share their files.
		c.Paths = append(c.Paths, c.where(repo, string(delta.Path)))
		c.addOnce(&c.Files, fmt.Sprintf("%s (%s)", text.Path(c.where(repo, string(delta.Path))), how))
	}
	return deltas, err
}

// readPatches writes the wanted part of the diff between two commits.
func (c *Change) readPatches(ctx context.Context, s *section, repo *git.Repo, from, to git.OID, shown seen, wanted func(*git.Patch) bool) error {
	opaque := &opaqueFiles{c: c, repo: repo}
	err := repo.EachPatch(ctx, from, to, int(c.scope.MaxSize), func(p *git.Patch) error {
		if !wanted(p) {
			return nil
		}
		p, err := opaque.textOf(ctx, p, shown)
		if p == nil {
			return err
		}
		for _, line := range added(p) {
			shown.lines[line] = true
		}
		return c.write(s, string(p.Header)+string(p.Hunks))
	})
	if err != nil {
		return err
	}
	return opaque.list(ctx, s)
}

// opaqueFiles collects the files that are listed but not shown: binary ones, and belay's own.
type opaqueFiles struct {
	c       *Change
	repo    *git.Repo
	patches []git.Patch
}

func (o *opaqueFiles) own(p *git.Patch) bool {
	return strings.HasPrefix(o.c.where(o.repo, p.Path), scan.StateDir+"/")
}

// textOf marks a patch as shown, and returns it as text. For an opaque file it returns nil, and keeps the file for list.
func (o *opaqueFiles) textOf(ctx context.Context, p *git.Patch, shown seen) (*git.Patch, error) {
	p, err := legible(ctx, o.repo, p)
	if err != nil {
		return nil, err
	}
	shown.newName(p)
	shown.blobs[p.Blob] = true
	// An LFS pointer is shown, but the content that it stands for is not.
	if p.Blob != "" && lfsPointerAdded().Match(p.Hunks[:min(len(p.Hunks), 1000)]) {
		o.c.Omit(o.c.where(o.repo, p.Path), "in LFS")
	}
	if p.Blob != "" && p.Binary() {
		o.c.Omit(o.c.where(o.repo, p.Path), "binary")
	}
	if o.own(p) || p.Binary() {
		o.patches = append(o.patches, git.Patch{Commit: p.Commit, Path: p.Path, Old: p.Old, Blob: p.Blob, Header: p.Header})
		return nil, nil
	}
	if p.Cut {
		return nil, ErrTooLarge
	}
	return p, nil
}

func (o *opaqueFiles) list(ctx context.Context, s *section) error {
	var blobs []git.OID
	for _, p := range o.patches {
		blobs = append(blobs, p.Old, p.Blob)
	}
	sizes, err := o.repo.Sizes(ctx, slices.DeleteFunc(blobs, func(oid git.OID) bool { return oid == "" }))
	if err != nil {
		return err
	}
	size := func(blob git.OID) string {
		if blob == "" {
			return "absent"
		}
		return humanize.Comma(sizes[blob]) + " bytes"
	}
	for _, p := range o.patches {
		what := "Binary file"
		if o.own(&p) {
			what = "belay's own file, which does not belong in a commit"
		}
		note := fmt.Sprintf("%s%s%s, not shown: was %s, now %s\n", inCommit(&p), p.Header, what, size(p.Old), size(p.Blob))
		if err := o.c.write(s, note); err != nil {
			return err
		}
	}
	return nil
}

// readUncommitted shows a tree's working files, then the staged versions that differ from them.
func (c *Change) readUncommitted(ctx context.Context, state *scan.State) error {
	if len(state.Entries) == 0 {
		return nil
	}
	request := salvage.Request{State: state, Subject: "for a review", MaxFile: c.scope.MaxFile}
	return salvage.Preview(ctx, request, func(scratch *git.Repo, snapshot salvage.Snapshot) error {
		view := *state.Repo
		view.Alternate = text.Raw(scratch.Objects())
		return c.readSnapshot(ctx, &view, state, snapshot)
	})
}

func (c *Change) readSnapshot(ctx context.Context, repo *git.Repo, state *scan.State, snapshot salvage.Snapshot) error {
	if len(snapshot.Missing) > 0 {
		return fmt.Errorf("uncommitted work cannot be read: %s", salvage.DescribeGaps(snapshot.Missing))
	}
	shown := newSeen()
	s := c.section(uncommitted, repo, "Uncommitted work, which no push publishes and which excuses no commit")
	if _, err := c.readDiff(ctx, s, repo, state.Head, snapshot.Commit, shown); err != nil {
		return err
	}
	if !slices.ContainsFunc(state.Entries, func(e scan.Entry) bool { return e.Staged() && e.Code[1] != ' ' }) {
		return nil
	}
	// A snapshot's parents are HEAD, if there is one, and then the commit of the index.
	parent := "^2"
	if state.Head == "" {
		parent = "^1"
	}
	index, err := repo.Resolve(ctx, string(snapshot.Commit)+parent)
	if err != nil {
		return err
	}
	return c.readUnseen(ctx, c.section(uncommitted, repo, "Lines that are staged, and not in the working files"), repo, shown,
		func(fn func(*git.Patch) error) error {
			return repo.EachPatch(ctx, state.Head, index, int(c.scope.MaxSize), fn)
		})
}
