package review

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// line is a stretch of history with one tip, read as one diff.
type line struct {
	repo     *git.Repo
	from, to git.OID
	graph    git.Graph
	// about is the heading of its diff.
	about string
}

// findLines finds what each push would publish, then each tree's other commits.
func (c *Change) findLines(ctx context.Context) error {
	for _, d := range c.scope.Plan {
		if d.Status != gate.Held || len(d.Adds) == 0 {
			continue
		}
		from, err := d.Repo.Fork(ctx, d.Adds)
		if err != nil {
			return err
		}
		c.add(&line{d.Repo, from, d.Commit, d.Adds, "What the push of " + d.To.Short() + " would publish"})
	}
	for _, tree := range c.scope.Trees {
		repo, head := tree.State.Repo, tree.State.Head
		if tree.Target != nil {
			if err := c.addMerge(ctx, tree); err != nil {
				return err
			}
			continue
		}
		// If HEAD is pushed, any commit that the push leaves out is on the remote already.
		pushed := slices.ContainsFunc(c.lines, func(l *line) bool { return l.repo.CommonDir == repo.CommonDir && l.to == head })
		if pushed && !c.scope.Bypassed {
			continue
		}
		var err error
		if tree.Cloned && c.scope.Bypassed && head != "" {
			// The clone's tracking refs may hold the very commits that got past the hold.
			if tree.Base, err = firstCheckout(ctx, repo); err != nil {
				return err
			}
			tree.Cloned = false
		}
		if err := c.addRange(ctx, repo, tree.Base, head, tree.Cloned, "What the task committed"); err != nil {
			return err
		}
	}
	return nil
}

// firstCheckout is the commit that a repository began at, or "" if all of its history may be its own.
func firstCheckout(ctx context.Context, repo *git.Repo) (git.OID, error) {
	log, err := repo.Reflog(ctx, math.MaxInt32)
	if err != nil || len(log) == 0 || log[len(log)-1].Made() {
		return "", err
	}
	return log[len(log)-1].To, nil
}

// addMerge adds every commit that the target lacks, whatever a remote has.
func (c *Change) addMerge(ctx context.Context, tree Tree) error {
	repo := tree.State.Repo
	graph, err := repo.Graph(ctx, git.Range{Tips: []git.OID{tree.State.Head}, Not: tree.Target})
	if err != nil || len(graph) == 0 {
		return err
	}
	from, err := repo.Fork(ctx, graph)
	c.add(&line{repo, from, tree.State.Head, graph, "What the task would merge"})
	return err
}

func (c *Change) addRange(ctx context.Context, repo *git.Repo, from, to git.OID, cloned bool, about string) error {
	commits := git.Between(from, to)
	commits.NotRemotes = cloned
	graph, err := repo.Graph(ctx, commits)
	if err != nil || cloned && len(graph) == 0 {
		return err
	}
	if cloned {
		if from, err = repo.Fork(ctx, graph); err != nil {
			return err
		}
	}
	if from != to && to != "" {
		c.add(&line{repo, from, to, graph, about})
	}
	return nil
}

// add adds a line and lists its commits, unless another line covers it.
func (c *Change) add(l *line) {
	for _, other := range c.lines {
		if other.repo.CommonDir != l.repo.CommonDir || other.to != l.to {
			continue
		}
		covered := map[git.OID]bool{}
		for _, node := range other.graph {
			covered[node.OID] = true
		}
		if !slices.ContainsFunc(l.graph, func(node git.Node) bool { return !covered[node.OID] }) {
			return
		}
	}
	c.lines = append(c.lines, l)
	listed := map[git.OID]bool{}
	for _, commit := range c.Commits {
		listed[commit.OID] = true
	}
	for _, node := range l.graph {
		if !listed[node.OID] {
			subject, _, _ := strings.Cut(node.Message, "\n")
			c.Commits = append(c.Commits, git.Commit{OID: node.OID, Subject: text.Line(subject, 200)})
		}
	}
}

func (c *Change) readLine(ctx context.Context, l *line) error {
	from := "nothing"
	if l.from != "" {
		from = l.from.Short()
	}
	s := c.section(committed, l.repo, fmt.Sprintf("%s (from %s to %s)", l.about, from, l.to.Short()))
	for _, node := range slices.Backward(l.graph) {
		message := strings.ReplaceAll(node.Message, "\n", "\n    ")
		if err := c.write(s, fmt.Sprintf("commit %s\nAuthor: %s\n\n    %s\n\n", node.OID, node.Author, message)); err != nil {
			return err
		}
	}
	shown := newSeen()
	deltas, err := c.readDiff(ctx, s, l.repo, l.from, l.to, shown)
	if err != nil {
		return err
	}
	for _, delta := range deltas {
		if delta.New.Mode == git.ModeGitlink {
			if err := c.followSubmodule(ctx, s, l.repo, delta); err != nil {
				return err
			}
		}
	}
	// A line of one commit has no history beyond its diff.
	if len(l.graph) == 0 || len(l.graph) == 1 && slices.Equal(l.graph[0].Parents, []git.OID{l.from}) {
		return nil
	}
	return c.readHistory(ctx, l, shown)
}

// followSubmodule adds the commits that a submodule moved by, or says why it cannot.
func (c *Change) followSubmodule(ctx context.Context, s *section, outer *git.Repo, delta git.Delta) error {
	var from git.OID
	if delta.Old.Mode == git.ModeGitlink {
		from = delta.Old.OID
	}
	repo, openErr := scan.OpenNested(ctx, outer, delta.Path)
	var present []git.OID
	if openErr == nil {
		present, openErr = repo.Existing(ctx, slices.DeleteFunc([]git.OID{from, delta.New.OID}, func(oid git.OID) bool { return oid == "" }))
	}
	if openErr != nil || !slices.Contains(present, delta.New.OID) {
		c.Omit(c.where(outer, string(delta.Path)), "a submodule that is not checked out")
		return c.write(s, fmt.Sprintf("\nThe submodule %s moves to %s, which is not checked out here: YOU CANNOT SEE what that commit holds.\n",
			text.Path(string(delta.Path)), delta.New.OID))
	}
	return c.addRange(ctx, repo, from, delta.New.OID, !slices.Contains(present, from), "What the submodule moved by")
}
