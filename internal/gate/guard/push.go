package guard

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/guard/secret"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// ReadPush adds what the guards find in a push: in the commits that it adds, and in all that ReadRef reads.
func (f *Findings) ReadPush(ctx context.Context, d *gate.Delivery) error {
	f.Result = Result{}
	if err := f.ReadRef(ctx, d); err != nil || len(d.Adds) == 0 {
		return err
	}
	unpublished := git.Range{Tips: []git.OID{d.Commit}, Not: []git.OID{f.policy.Base}, NotRemotes: true}
	commits, err := d.Repo.Commits(ctx, unpublished)
	if err != nil {
		return err
	}
	made := set(git.Names(commits))
	own := slices.DeleteFunc(d.Adds.Names(), func(commit git.OID) bool { return !made[commit] || slices.Contains(f.policy.Others, commit) })
	return f.Read(ctx, Line{Repo: d.Repo, Graph: d.Adds, Own: own, Published: true})
}

// ReadRef adds what the guards find in a push besides its commits: in the messages of its tags, and in what it takes off the remote.
func (f *Findings) ReadRef(ctx context.Context, d *gate.Delivery) error {
	if err := f.findDropped(ctx, d); err != nil || d.OID == d.Commit {
		return err
	}
	if d.Commit == "" {
		f.Stop(task.Secret, "", "%s names no commit, so it cannot be read", text.Path(d.To.Short()))
		return nil
	}
	each := func(offer func(git.Addition) error) error {
		// A tag may name another.
		for tag := d.OID; tag != d.Commit; {
			content, err := d.Repo.Content(ctx, "tag", string(tag))
			if err == nil {
				err = offer(git.Addition{Line: 1, Text: content})
			}
			if err != nil {
				return err
			}
			first, _, _ := strings.Cut(content, "\n")
			tag = git.OID(strings.TrimPrefix(first, "object "))
		}
		return nil
	}
	return f.findSecrets(ctx, each, func(secret.Match) (string, bool) { return "the message of the tag " + text.Path(d.To.Short()), true })
}

func (f *Findings) findDropped(ctx context.Context, d *gate.Delivery) error {
	if len(d.Drops) == 0 || !f.policy.Runs(task.LostCommits) {
		return nil
	}
	own, err := f.policy.made(ctx, d.Repo)
	lost := slices.DeleteFunc(slices.Clone(d.Drops), func(c git.Commit) bool { return own[c.OID] })
	if err == nil && len(lost) > 0 && d.Commit != "" && !d.ToDefault {
		var unapplied []git.OID
		if unapplied, err = d.Repo.Unapplied(ctx, d.Commit, d.Was); err != nil {
			return err
		}
		// A branch that is rebased keeps each of its changes.
		gone := set(unapplied)
		lost = slices.DeleteFunc(lost, func(c git.Commit) bool { return !gone[c.OID] })
	}
	if len(lost) > 0 {
		f.Stop(task.LostCommits, "", "the push to %s would drop %s that the task did not make, such as %s (%s)",
			text.Path(d.To.Short()), text.Count(len(lost), "commit"), lost[0].OID.Short(), text.Line(lost[0].Subject, 60))
	}
	return err
}

// made returns the commits in repo that are the task's, those that it has replaced since included.
func (p *Policy) made(ctx context.Context, repo *git.Repo) (map[git.OID]bool, error) {
	if !p.isOwn(repo) {
		return nil, nil
	}
	made, err := p.Repo.MadeSince(ctx, p.Reflog)
	for _, commit := range p.Own {
		made[commit] = true
	}
	return made, err
}

func set(commits []git.OID) map[git.OID]bool {
	has := make(map[git.OID]bool, len(commits))
	for _, commit := range commits {
		has[commit] = true
	}
	return has
}
