package hook

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/undo"
	"github.com/belay-run/belay/internal/vault"
)

// beginTurn puts a turn into the vault's history, so that it can be undone. It first ends one that was interrupted, and returns its notice.
func (c *conversation) beginTurn(ctx context.Context, prompt string) (notice string, err error) {
	now := c.Baseline.Scan()
	v, err := vault.Of(ctx, now.Repo)
	if err != nil {
		return "", err
	}
	if c.Turn != nil && c.Turn.Ended.IsZero() {
		c.Turn.Unseen = true
		if notice, err = c.endTurn(ctx, now, donecheck.Authors{}); err != nil {
			return "", err
		}
	}
	tree := now.Repo.WorktreeName()
	c.Turn, c.Lost = nil, nil
	before, err := repostate.Take(ctx, v, repostate.Request{Limits: c.Rules.Limits, Subject: "a conversation, before a turn", Own: []text.Raw{tree}, Known: now})
	if err != nil {
		return notice, err
	}
	title := text.Line(transcript.NewMasker(os.Environ()).Mask(text.Head(prompt, 1000)), 80)
	c.Turn = &undo.Span{Kind: undo.Turn, Tree: tree, Title: cmp.Or(title, "a turn"), Reach: undo.Reach{Owned: []text.Raw{tree}}}
	c.Turn.Begin(before)
	return notice, c.Turn.Save(v)
}

// started returns the vault of the turn, and the state in which it began. The state is nil if there is no turn here to end.
func (c *conversation) started(ctx context.Context) (*vault.Vault, *repostate.State, error) {
	if c.Turn == nil {
		return nil, nil, nil
	}
	v, err := vault.Near(ctx, c.Baseline.Top)
	if err != nil {
		return nil, nil, err
	}
	// The agent may have moved to another repository since.
	if _, err := os.Stat(v.File(string(c.Turn.Before.Ref))); err != nil {
		if commit, err := v.Resolve(ctx, string(c.Turn.Before.Ref)); err != nil || commit == "" {
			return nil, nil, err
		}
	}
	before, err := repostate.Read(ctx, v, c.Turn.Before)
	return v, before, err
}

// lostRepository reports whether the turn has removed or replaced the repository, and if so ends it.
func (c *conversation) lostRepository(ctx context.Context) (bool, error) {
	if repo := c.Baseline.Scan().Repo; c.Turn == nil || repo.Connected() && vault.Existing(repo) != nil {
		return false, nil
	}
	v, before, err := c.started(ctx)
	if before == nil || before.IsOf(v.Source) {
		return false, err
	}
	c.Turn.Ended, c.Turn.After = time.Now(), git.Tip{}
	return true, errors.Join(c.Turn.Save(v), c.forget())
}

// endTurn saves the repository after a turn, and tells the user, once, of what that has destroyed.
// A turn that changed nothing leaves the history. A stop that is blocked comes again, and moves the turn's end.
func (c *conversation) endTurn(ctx context.Context, now *scan.State, authors donecheck.Authors) (notice string, err error) {
	v, before, err := c.started(ctx)
	if before == nil {
		return "", err
	}
	turn := c.Turn
	after, err := repostate.Take(ctx, v, repostate.Request{
		Limits: c.Rules.Limits, Subject: "a conversation, after a turn", Own: turn.Owned, Known: now, Since: before,
	})
	if err != nil {
		return "", err
	}
	turn.Ended, turn.After, turn.Foreign = time.Now(), after.Saved, slices.Concat(authors.Pulled, authors.Others)
	if turn.After == turn.Before {
		return "", turn.Forget(v)
	}
	if err := turn.Save(v); err != nil {
		return "", err
	}
	losses, err := undo.Losses(ctx, v, turn, before, after)
	losses = slices.DeleteFunc(losses, func(loss string) bool { return slices.Contains(c.Lost, loss) })
	if c.Lost = append(c.Lost, losses...); len(losses) == 0 {
		return "", err
	}
	return "belay: in the last turn, " + text.Head(english.OxfordWordSeries(losses, "and"), 1000) + "; take the turn back with: belay undo", err
}
