// Package retention keeps a vault within its age and its size. It never drops a recovery ref,
// the latest state, or what an open decision or an unfinished task needs.
package retention

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sort"
	"time"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/undo"
	"github.com/belay-run/belay/internal/vault"
)

// Pruned is what became of one vault.
type Pruned struct {
	Vault string `json:"vault"`
	// Dropped counts the attempts and turns that can no longer be undone, and Refs the refs that were deleted.
	Dropped int `json:"dropped"`
	Refs    int `json:"refs"`
	// Before and After are its weight in bytes.
	Before int64 `json:"bytes_before"`
	After  int64 `json:"bytes_after"`
	// Removed says that the whole vault is gone, as its repository has long been.
	Removed bool `json:"removed"`
}

// prunedFile, in the vault, tells of the last time.
const prunedFile = "pruned.json"

type lastPrune struct {
	At    time.Time `json:"at"`
	Bytes int64     `json:"bytes"`
}

// PruneIfDue prunes once a day, and whenever the vault has grown past its size.
func PruneIfDue(ctx context.Context, v *vault.Vault, limits config.Vault) error {
	last := lastPrune{At: time.Now()}
	if found, err := vault.Read(v, prunedFile, &last); err != nil {
		return err
	} else if !found {
		if err := vault.Write(v, prunedFile, last); err != nil {
			return err
		}
	}
	weight, err := v.Weigh()
	// What must be kept may be over the size all by itself.
	heavy := weight.Bytes > limits.MaxSize && (weight.Bytes > last.Bytes+last.Bytes/10 || time.Since(last.At) > time.Hour)
	if err != nil || !heavy && time.Since(last.At) < min(24*time.Hour, limits.MaxAge) {
		return err
	}
	_, err = Prune(ctx, v, limits)
	return err
}

// Prune drops what is past the age, and then the oldest of the rest until the vault is within its size.
func Prune(ctx context.Context, v *vault.Vault, limits config.Vault) (pruned Pruned, err error) {
	pruned.Vault = v.Dir()
	unlock, err := undo.Lock(ctx, v)
	if err != nil {
		return pruned, err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	weight, err := v.Weigh()
	pruned.Before, pruned.After = weight.Bytes, weight.Bytes
	if cutOff, unfinishedErr := undo.Unfinished(v); err != nil || cutOff != nil || unfinishedErr != nil {
		return pruned, errors.Join(err, unfinishedErr)
	}
	c, err := readContents(ctx, v)
	if err != nil {
		return pruned, err
	}
	keep := c.keeping(time.Now().Add(-limits.MaxAge), time.Time{})
	if weight.Bytes > limits.MaxSize {
		if keep, err = c.fit(ctx, keep, time.Now().Add(-limits.MaxAge), limits.MaxSize); err != nil {
			return pruned, err
		}
	}
	if pruned.Dropped, pruned.Refs, err = c.drop(ctx, keep); err != nil {
		return pruned, err
	}
	if v.Source.Exists() && !v.Retired() {
		if err := v.PruneExtras(time.Now().Add(-limits.MaxAge)); err != nil {
			return pruned, err
		}
	}
	const manyFiles = 2000
	if pruned.Refs > 0 || weight.Bytes > limits.MaxSize || weight.Files > manyFiles {
		if err := c.compact(ctx, keep); err != nil {
			return pruned, err
		}
		if weight, err = v.Weigh(); err != nil {
			return pruned, err
		}
	}
	pruned.After = weight.Bytes
	return pruned, errors.Join(salvage.PruneTrash(v.TrashDir()), vault.Write(v, prunedFile, lastPrune{time.Now(), weight.Bytes}))
}

// fit moves the cut-off forward until what is kept takes no more than size, or nothing more may go.
func (c *contents) fit(ctx context.Context, keep selection, old time.Time, size int64) (selection, error) {
	var times []time.Time
	for _, ref := range c.refs {
		times = append(times, timeOf(ref))
	}
	times = append(times, time.Now())
	slices.SortFunc(times, time.Time.Compare)
	// What the repository has itself takes no room in the vault.
	var shared []git.OID
	if c.latest != nil && c.latest.IsOf(c.vault.Source) {
		shared = c.latest.Tips()
	}
	var err error
	at := func(i int) selection {
		return c.keeping(old, times[i])
	}
	first := sort.Search(len(times)-1, func(i int) bool {
		var tips []git.OID
		for ref, kept := range at(i).refs {
			if kept {
				tips = append(tips, ref.OID)
			}
		}
		usage, usageErr := c.vault.DiskUsage(ctx, tips, shared)
		err = errors.Join(err, usageErr)
		return usage <= size
	})
	if err != nil {
		return keep, err
	}
	return at(first), nil
}

// drop forgets spans before it deletes their states, so that a kill leaves no span without them.
func (c *contents) drop(ctx context.Context, keep selection) (spans, refs int, err error) {
	for _, span := range c.history {
		if !keep.spans[span.ID] {
			spans++
			if err := span.Forget(c.vault); err != nil {
				return spans, 0, err
			}
		}
	}
	var tips []git.Tip
	for _, ref := range c.refs {
		if !keep.refs[ref.Tip] {
			tips = append(tips, ref.Tip)
		}
	}
	if err := c.vault.ClearLocks(time.Minute); err != nil {
		return spans, 0, err
	}
	return spans, len(tips), c.vault.DeleteRefs(ctx, tips)
}

// compact frees the room. No commit can refer to an annotated tag, so those of the remaining states are named apart.
func (c *contents) compact(ctx context.Context, keep selection) error {
	tags := map[git.OID]bool{}
	for ref, kept := range keep.refs {
		if !kept || !c.isState[ref.Ref] {
			continue
		}
		state, err := repostate.Read(ctx, c.vault, ref)
		if err != nil {
			return err
		}
		for name, tip := range state.Refs {
			if !name.Under(git.Branches) && !name.Under(git.Remotes) {
				tags[tip] = true
			}
		}
	}
	return c.vault.Compact(ctx, slices.Collect(maps.Keys(tags)))
}

// goneFile, in the vault, has the time at which its repository was first found gone.
const goneFile = "gone.json"

// Expired reports whether a whole vault may go: its repository has been gone for longer than the age, and nothing in it is needed.
// The age counts from the first call that found it gone, since it may only have been moved, or be on a disk that is not mounted.
func Expired(ctx context.Context, v *vault.Vault, limits config.Vault) (bool, error) {
	if !v.Gone() && !v.Retired() {
		return false, os.RemoveAll(v.File(goneFile))
	}
	var since time.Time
	if found, err := vault.Read(v, goneFile, &since); err != nil {
		return false, err
	} else if !found {
		return false, vault.Write(v, goneFile, time.Now())
	} else if time.Since(since) < limits.MaxAge {
		return false, nil
	}
	c, err := readContents(ctx, v)
	if err != nil {
		return false, err
	}
	return len(c.neededSpans) == 0 && !slices.ContainsFunc(c.refs, func(ref git.Described) bool {
		return ref.Ref.Under(salvage.Recovered) || c.neededRefs[ref.Ref] || time.Since(timeOf(ref)) < limits.MaxAge
	}), nil
}
