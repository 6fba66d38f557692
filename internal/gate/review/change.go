// Package review gathers what a task changed or would publish, has a model
// read it, and reads the model's verdict.
package review

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// ErrTooLarge is a change that passes the limit. No part of it is reviewed.
var ErrTooLarge = errors.New("the change is over the size limit")

// Tree is one working tree that a task could change.
type Tree struct {
	// State has only the task's own uncommitted paths.
	State *scan.State
	// Base is where the task started. In a repository that it cloned, that is not known.
	Base   git.OID
	Cloned bool
	// Target, if set, lists the tips of the branch that the tree will be merged into.
	Target []git.OID
}

// Scope is what to gather.
type Scope struct {
	// Project is the directory that paths are relative to.
	Project string
	Trees   []Tree
	Plan    []*gate.Delivery
	// Bypassed says that a push got past the hold, so commits that a remote has may be unreviewed.
	Bypassed bool
	// MaxSize bounds the text, and MaxFile an uncommitted file.
	MaxSize, MaxFile int64
}

// kind orders the sections of a change.
type kind int

const (
	committed kind = iota
	uncommitted
	intermediate
)

// section is text under a heading.
type section struct {
	kind    kind
	heading string
	text    strings.Builder
}

// Change is all that a reviewer reads.
type Change struct {
	// Commits lists every commit that it covers, even where it is too large.
	Commits []git.Commit
	// Files names each file in it, and Pushes what each push does.
	Files, Pushes []string
	// Paths has the paths of those files, as seen from the project.
	Paths []string
	// Unread names the content that the reviewer cannot be shown, each with the reason.
	Unread []string

	scope    Scope
	listed   map[string]bool
	lines    []*line
	sections []*section
	size     int64
}

// Empty reports whether there is nothing to review.
func (c *Change) Empty() bool { return len(c.sections)+len(c.Pushes) == 0 }

// Digest changes whenever anything that a reviewer would read of the change does.
func (c *Change) Digest() string {
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, c.Commits, c.Pushes, c.Unread) // A hash takes all that is written to it.
	for _, s := range c.sections {
		_, _ = fmt.Fprintln(hash, s.text.String())
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Gather reads a change. With ErrTooLarge it still returns its commits.
func Gather(ctx context.Context, scope Scope) (*Change, error) {
	c := &Change{scope: scope, listed: map[string]bool{}}
	if err := c.findLines(ctx); err != nil {
		return c, err
	}
	for _, d := range scope.Plan {
		if err := c.describePush(ctx, d); err != nil {
			return c, err
		}
		if err := c.readMergedOver(ctx, d); err != nil {
			return c, err
		}
	}
	// Reading a line may find a moved submodule, which adds another.
	for i := 0; i < len(c.lines); i++ {
		if err := c.readLine(ctx, c.lines[i]); err != nil {
			return c, err
		}
	}
	for _, tree := range scope.Trees {
		if err := c.readUncommitted(ctx, tree.State); err != nil {
			return c, err
		}
	}
	c.sections = slices.DeleteFunc(c.sections, func(s *section) bool { return s.text.Len() == 0 })
	slices.SortStableFunc(c.sections, func(a, b *section) int { return int(a.kind - b.kind) })
	return c, nil
}

func (c *Change) section(k kind, repo *git.Repo, heading string) *section {
	if at := c.where(repo, ""); at != "." && !strings.HasPrefix(at, "..") {
		heading += ", in the repository " + text.Path(at)
	}
	s := &section{kind: k, heading: heading}
	c.sections = append(c.sections, s)
	return s
}

func (c *Change) write(s *section, content string) error {
	c.size += int64(len(content))
	if c.size > c.scope.MaxSize {
		return ErrTooLarge
	}
	s.text.WriteString(strings.ReplaceAll(strings.ToValidUTF8(content, "\uFFFD"), "\x00", "\uFFFD"))
	return nil
}

// Omit notes something at path, as seen from the project, that the reviewer does not get to read.
func (c *Change) Omit(path, why string) {
	c.addOnce(&c.Unread, text.Path(path)+" ("+why+")")
}

// addOnce appends item to c.Files or c.Unread, unless it is listed already.
func (c *Change) addOnce(list *[]string, item string) {
	if !c.listed[item] {
		c.listed[item] = true
		*list = append(*list, item)
	}
}

// where is a path of repo as seen from the project.
func (c *Change) where(repo *git.Repo, path string) string {
	return Relative(c.scope.Project, filepath.Join(string(repo.Top), path))
}

// Relative is path as seen from the project.
func Relative(project, path string) string {
	if rel, err := filepath.Rel(project, path); err == nil {
		return rel
	}
	return path
}

func (c *Change) describePush(ctx context.Context, d *gate.Delivery) error {
	if d.Status != gate.Held {
		return nil
	}
	about := d.Shown(c.where(d.Repo, "")).String()
	if len(d.Options) > 0 {
		about += fmt.Sprintf(", with the push options %q", d.Options)
	}
	about += "; it adds " + text.Count(len(d.Adds), "commit")
	if len(d.Drops) > 0 {
		about += " and REMOVES " + text.Count(len(d.Drops), "commit") + " from the remote"
	}
	c.Pushes = append(c.Pushes, about)
	var details strings.Builder
	for _, commit := range d.Drops {
		fmt.Fprintf(&details, "removes %s %s\n", commit.OID.Short(), commit.Subject)
	}
	// A tag's message is published too, and a tag may name another.
	for tag := d.OID; tag != d.Commit; {
		content, err := d.Repo.Content(ctx, "tag", string(tag))
		if err != nil {
			return err
		}
		details.WriteString("tag object:\n    " + strings.ReplaceAll(strings.TrimSpace(content), "\n", "\n    ") + "\n")
		first, _, _ := strings.Cut(content, "\n")
		tag = git.OID(strings.TrimPrefix(first, "object "))
	}
	return c.write(c.section(committed, d.Repo, "The push of "+d.To.Short()), details.String())
}
