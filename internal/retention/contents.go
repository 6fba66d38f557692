package retention

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/undo"
	"github.com/belay-run/belay/internal/vault"
)

// contents is what a vault has, and what its projects still need of that.
type contents struct {
	vault   *vault.Vault
	history undo.History
	refs    []git.Described
	latest  *repostate.State
	// isState marks the refs that are known to be states. Others in their namespace are snapshots.
	isState map[git.Ref]bool

	neededSpans map[undo.SpanID]bool
	neededRefs  map[git.Ref]bool
	// spent are the snapshots of tasks that are finished, undone or removed.
	spent map[git.Ref]bool
}

// selection is what is kept.
type selection struct {
	spans map[undo.SpanID]bool
	refs  map[git.Tip]bool
}

func readContents(ctx context.Context, v *vault.Vault) (c *contents, err error) {
	c = &contents{
		vault: v, isState: map[git.Ref]bool{},
		neededSpans: map[undo.SpanID]bool{}, neededRefs: map[git.Ref]bool{}, spent: map[git.Ref]bool{},
	}
	// The refs are read first, so that a state which is taken meanwhile is not among them.
	c.refs, err = v.Describe(ctx, repostate.Namespace, salvage.Recovered, salvage.Starts, salvage.Results, salvage.Checkpoints, salvage.Conversations)
	if err != nil {
		return nil, err
	}
	if c.latest, err = repostate.Latest(v); err != nil {
		return nil, err
	} else if c.latest != nil {
		c.isState[c.latest.Saved.Ref] = true
	}
	if replaced, err := repostate.Replaced(ctx, v); err != nil {
		return nil, err
	} else if replaced != nil {
		c.isState[replaced.Saved.Ref] = true
	}
	if c.history, err = undo.ReadHistory(v); err != nil {
		return nil, err
	}
	for _, span := range c.history {
		c.isState[span.Before.Ref], c.isState[span.After.Ref] = true, true
	}
	projects, err := home.Copies(v)
	for _, project := range projects {
		err = errors.Join(err, c.addNeeds(ctx, project))
	}
	return c, err
}

// addNeeds reads a project's store or, if that is gone, the vault's copy of it.
func (c *contents) addNeeds(ctx context.Context, project home.Copy) error {
	path := statedir.Dir{Root: c.vault.Root(project.Place)}.Store()
	if _, err := os.Stat(path); err != nil || c.vault.Retired() {
		path = project.Store()
	}
	s, err := store.Open(ctx, path)
	if err != nil {
		return err
	}
	return errors.Join(s.View(ctx, c.readNeeds), s.Close())
}

func (c *contents) readNeeds(tx *store.Tx) error {
	open, err := tx.OpenDecisions(0)
	if err != nil {
		return err
	}
	asked := map[task.ID]bool{}
	for _, d := range open {
		asked[d.TaskID], c.neededRefs[d.Ref] = true, true
	}
	isNeeded := func(ref git.Ref) (known, needed bool, err error) {
		row, err := tx.AttemptOf(ref)
		if err != nil || row == nil {
			return false, false, err
		}
		t, err := tx.Task(row.TaskID)
		if fault.KindOf(err) == fault.NotFound {
			return true, asked[row.TaskID], nil
		}
		return true, err != nil || asked[t.ID] || !t.Status.Finished() && t.Status != task.Undone, err
	}
	for _, ref := range c.refs {
		known, needed, err := isNeeded(ref.Ref)
		if err != nil {
			return err
		} else if known {
			c.spent[ref.Ref], c.neededRefs[ref.Ref] = !needed, needed
		}
	}
	for _, span := range c.history {
		if _, needed, err := isNeeded(git.Ref("/" + span.Attempt)); err != nil {
			return err
		} else if needed {
			c.neededSpans[span.ID] = true
		}
	}
	return nil
}

// timeOf is when a ref was made. The snapshot of a clean tree is a commit of any age, so the name is the better witness.
func timeOf(ref git.Described) time.Time {
	if ref.Ref.Under(repostate.Namespace) {
		return repostate.TimeOf(ref.Ref)
	} else if micro, err := strconv.ParseInt(path.Base(string(ref.Ref)), 10, 64); err == nil && !ref.Ref.Under(salvage.Recovered) {
		return time.UnixMicro(micro)
	}
	return ref.Time
}

// keptSpans selects whole runs, since half of one could not be undone. No lack of room takes the newest.
func (c *contents) keptSpans(old, heavy time.Time) map[undo.SpanID]bool {
	kept, runs := map[undo.SpanID]bool{}, c.history.Runs()
	for i, run := range runs {
		ended := run[len(run)-1].Last()
		isRecent := !ended.Before(old) && (!ended.Before(heavy) || i == len(runs)-1)
		if isRecent || slices.ContainsFunc(run, func(span *undo.Span) bool { return c.neededSpans[span.ID] }) {
			for _, span := range run {
				kept[span.ID] = true
			}
		}
	}
	// An undo stays as long as what it took back does.
	for _, span := range c.history {
		isRecover := span.Kind == undo.Recover && !span.Last().Before(old) && !span.Last().Before(heavy)
		if isRecover || slices.ContainsFunc(span.Takes, func(id undo.SpanID) bool { return kept[id] }) {
			kept[span.ID] = true
		}
	}
	return kept
}

// keeping selects what is needed, and what is newer than both old and heavy, which is the cut-off for room.
// A finished task's start and result, which a reproduction needs, go only for room, and only if they hold uncommitted files.
func (c *contents) keeping(old, heavy time.Time) selection {
	keep := selection{spans: c.keptSpans(old, heavy), refs: map[git.Tip]bool{}}
	for _, span := range c.history {
		if keep.spans[span.ID] {
			keep.refs[span.Before], keep.refs[span.After] = true, true
		}
	}
	delete(keep.refs, git.Tip{})
	for _, ref := range c.refs {
		isTasks := ref.Ref.Under(salvage.Starts) || ref.Ref.Under(salvage.Results) || ref.Ref.Under(salvage.Checkpoints)
		switch {
		case ref.Ref.Under(salvage.Recovered), c.neededRefs[ref.Ref], c.latest != nil && ref.Tip == c.latest.Saved, isTasks && !c.spent[ref.Ref]:
			keep.refs[ref.Tip] = true
		case isTasks && !ref.Ref.Under(salvage.Checkpoints):
			keep.refs[ref.Tip] = !salvage.IsSnapshot(ref.Message) || !timeOf(ref).Before(heavy)
		case !timeOf(ref).Before(old) && !timeOf(ref).Before(heavy):
			keep.refs[ref.Tip] = true
		}
	}
	return keep
}
