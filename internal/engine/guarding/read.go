package guarding

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/guard"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// subject is all that the guards read.
type subject struct {
	// line ends in the candidate. It is empty where the task has no commit, or its commits are not known.
	line   guard.Line
	pushes []*gate.Delivery
	// same is the push that publishes just that line, or nil.
	same *gate.Delivery
}

// tips names the subject exactly, for a person's approval to go by.
func (s subject) tips() []git.OID {
	tips := slices.Clone(s.line.Own[:min(len(s.line.Own), 1)])
	for _, d := range s.pushes {
		tips = append(tips, d.OID)
		tips = append(tips, git.Names(d.Drops)...)
	}
	return tips
}

func (s subject) commits() []git.OID {
	commits := slices.Clone(s.line.Own)
	for _, d := range s.pushes {
		commits = append(commits, d.Adds.Names()...)
	}
	return commits
}

func (s *Step) gather(ctx context.Context) (subject subject, err error) {
	if subject.pushes, err = s.waiting(ctx); err != nil {
		return subject, err
	}
	i := slices.IndexFunc(subject.pushes, func(d *gate.Delivery) bool {
		return d.Commit != "" && d.Commit == s.a.Head() && d.Repo.CommonDir == s.a.Repo.CommonDir
	})
	if i < 0 {
		subject.line, err = s.ownLine(ctx, nil)
	} else if subject.line, err = s.ownLine(ctx, subject.pushes[i].Adds); subject.line.Published {
		subject.same = subject.pushes[i]
	}
	return subject, err
}

// ownLine is the history that has the task's commits. It is pushed, the commits that a push of the candidate adds, if those include them all.
func (s *Step) ownLine(ctx context.Context, pushed git.Graph) (line guard.Line, err error) {
	a := s.a
	line.Repo = a.Repo
	if line.Own, err = s.ownCommits(ctx); err != nil || len(line.Own) == 0 {
		return line, err
	}
	if len(without(line.Own, pushed.Names())) == 0 {
		line.Graph, line.Published = pushed, true
		return line, nil
	}
	line.Graph, err = a.Repo.Graph(ctx, git.Between(a.Base(), a.Head()))
	return line, err
}

// ownCommits lists the task's commits, newest first, and tells the policy whose the others are.
func (s *Step) ownCommits(ctx context.Context) ([]git.OID, error) {
	a, report := s.a, s.a.Result.Report
	if report == nil {
		return nil, nil
	}
	authors := report.Authors()
	_, made := report.Scan()
	others := slices.Concat(authors.Pulled, authors.Others)
	if brought := without(authors.Own, made); len(brought) > 0 && a.Place.Target != "" {
		// The task may have merged its target, with the commits of other tasks.
		target, err := a.Target(ctx)
		if err != nil {
			return nil, err
		}
		merged, err := a.Repo.Commits(ctx, git.Range{Tips: []git.OID{target, a.Place.Remote}, Not: []git.OID{a.Base()}})
		if err != nil {
			return nil, err
		}
		others = append(others, without(git.Names(merged), made)...)
	}
	own := without(authors.Own, others)
	s.policy.Own, s.policy.Others = append(without(s.policy.Own, others), own...), others
	return own, nil
}

// inspect runs every guard. output is the end of that of a check which stops the task.
func (s *Step) inspect(ctx context.Context, subject subject) (found *guard.Findings, output string, err error) {
	found = s.policy.NewFindings()
	if err := found.Read(ctx, subject.line); err != nil {
		return nil, "", err
	}
	candidate := found.Result
	for _, d := range subject.pushes {
		if err := s.inspectPush(ctx, found, d, d == subject.same); err != nil {
			return nil, "", err
		}
	}
	found.Result = candidate
	if s.a.Result.Report == nil {
		return found, "", nil
	}
	if err := s.findSwept(ctx, found); err != nil {
		return nil, "", err
	}
	if err := s.findUnpushedSubmodules(ctx, found, subject.pushes); err != nil {
		return nil, "", err
	}
	output, err = s.tryTests(ctx, found)
	return found, output, err
}

// inspectPush runs the guards on a push. same says that its commits have been read already.
func (s *Step) inspectPush(ctx context.Context, found *guard.Findings, d *gate.Delivery, same bool) error {
	if same {
		return found.ReadRef(ctx, d)
	}
	if err := found.ReadPush(ctx, d); err != nil || d.Commit == s.a.Head() {
		return err
	}
	// Another branch has tests of its own.
	if !found.NeedsEvidence() {
		flagWeakened(found, found.Tests.Weakened)
		return nil
	}
	_, err := s.tryOldTests(ctx, found, nil, s.control(ctx, d.Commit, nil))
	return err
}

// findSwept flags the user's uncommitted work that the task's commits have taken along.
func (s *Step) findSwept(ctx context.Context, found *guard.Findings) error {
	a := s.a
	var swept []text.Raw
	start, _ := work.SnapshotOf(a.Row.Starts, a.Repo)
	now, _ := a.Result.Report.Scan()
	if start.Commit != "" && !start.Clean && len(found.Net) > 0 && !a.Row.Reopened() && !start.Untouched(now) {
		before, err := salvage.Read(ctx, a.Repo, start.Commit)
		if err != nil {
			return err
		}
		edits, err := salvage.Trace(ctx, before, now, a.NotTheUsers(before, now))
		if err != nil {
			return err
		}
		swept = edits.Committed
	}
	for _, d := range found.Net {
		if slices.Contains(swept, d.Path) || a.Task.Work.Open && a.Task.Work.Origins[d.Path] != "" {
			found.Flag(task.PrivateFile, d.Path, "the task committed the user's own uncommitted work")
		}
	}
	return nil
}

// findUnpushedSubmodules stops a task that must be pushed, and has moved a submodule to a commit which nobody else could fetch.
func (s *Step) findUnpushedSubmodules(ctx context.Context, found *guard.Findings, pushes []*gate.Delivery) error {
	a := s.a
	if a.Settings.Requirement() != config.RequirePushed {
		return nil
	}
	for _, d := range found.Net {
		if d.New.Mode != git.ModeGitlink {
			continue
		}
		inner, err := scan.OpenNested(ctx, a.Repo, d.Path)
		if err != nil {
			continue // It is not checked out, so the task has not committed there.
		}
		unpushed := git.Range{Tips: []git.OID{d.New.OID}, Not: []git.OID{d.Old.OID}, NotRemotes: true}
		for _, push := range pushes {
			unpushed.Not = append(unpushed.Not, push.Commit)
		}
		commits, err := inner.Commits(ctx, unpushed)
		if err != nil {
			return err
		} else if len(commits) > 0 {
			found.Stop(task.Gitlink, d.Path, "this submodule has %s that its remote lacks; push there too", text.Count(len(commits), "commit"))
		}
	}
	return nil
}

// without returns commits, less those in left.
func without(commits, left []git.OID) []git.OID {
	gone := make(map[git.OID]bool, len(left))
	for _, commit := range left {
		gone[commit] = true
	}
	return slices.DeleteFunc(slices.Clone(commits), func(commit git.OID) bool { return gone[commit] })
}
