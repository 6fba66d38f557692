package donecheck

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// ErrNotRepository is returned for a directory outside any git working tree.
var ErrNotRepository = errors.New("donecheck: not a git working tree")

// baselineFormat is the version of a Baseline's JSON.
const baselineFormat = 1

// Baseline is the state of a repository at the start of an attempt. It
// survives encoding/json, so one process can take it and another check it.
type Baseline struct {
	// Dir is the task's directory. Paths outside it are blamed only by a baseline
	// from [TakeWhole], and belay's own .belay/ never is.
	Dir string
	// Top is the top of the working tree. Prefix leads from there to Dir: ""
	// or "sub/dir/".
	Top    string
	Prefix string
	// Head is the commit that the task started from: HEAD when the baseline
	// was taken, or the carry's. It is "" before the first commit.
	Head string
	// Taken is the time of the baseline.
	Taken time.Time

	found found
}

// found is the part of a baseline that only this package reads.
type found struct {
	State *scan.State `json:"state"`
	// Reflog is the newest entries of HEAD's reflog, which mark where the
	// attempt's own begin.
	Reflog []git.Move `json:"reflog,omitempty"`
	Carry  *Carry     `json:"carry,omitempty"`
	// Excused is what something other than the agent has changed since.
	Excused []scan.Entry `json:"excused,omitempty"`
	// Logs are the paths that the caller keeps writing to.
	Logs []text.Raw `json:"logs,omitempty"`
	// LogLine is a line that the caller has printed. A file that contains it is a log too.
	LogLine string   `json:"log_line,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Whole marks a baseline from TakeWhole, and Worktrees are the linked ones that it found.
	Whole     bool       `json:"whole,omitempty"`
	Worktrees []text.Raw `json:"worktrees,omitempty"`
	// Others are the commits since Head that somebody else made.
	Others []git.Stamp `json:"others,omitempty"`
	// excusing is the scan of the latest call of Excuse.
	excusing *scan.State
}

// Take records the repository that contains dir. Pass the carry of an earlier
// attempt at the same task, or nil. Outside a working tree the error is
// [ErrNotRepository].
func Take(ctx context.Context, dir string, carry *Carry) (*Baseline, error) {
	return open(ctx, dir, carry, false)
}

// TakeWhole is [Take] for an attempt that answers for the whole repository. [Check]
// then also blames paths outside dir and work in worktrees that the attempt
// added, and notes what new ignore rules hide. It blames neither commits that
// were pulled, nor a file that was ignored at the start, whatever becomes of the rules.
func TakeWhole(ctx context.Context, dir string, carry *Carry) (*Baseline, error) {
	return open(ctx, dir, carry, true)
}

func open(ctx context.Context, dir string, carry *Carry, whole bool) (*Baseline, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("donecheck: %w", err)
	}
	repo, err := git.Open(ctx, dir)
	if errors.Is(err, git.ErrNotRepository) {
		return nil, ErrNotRepository
	}
	if err != nil {
		return nil, fmt.Errorf("donecheck: %w", err)
	}
	return takeIn(ctx, repo, dir, carry, whole)
}

// TakeIn is [TakeWhole] for belay's own packages, which have the repository open. dir is absolute.
func TakeIn(ctx context.Context, repo *git.Repo, dir string, carry *Carry) (*Baseline, error) {
	return takeIn(ctx, repo, dir, carry, true)
}

func takeIn(ctx context.Context, repo *git.Repo, dir string, carry *Carry, whole bool) (*Baseline, error) {
	b := &Baseline{Dir: dir, Taken: time.Now(), found: found{Whole: whole}}
	if err := b.take(ctx, repo, carry); err != nil {
		return nil, fmt.Errorf("donecheck: %w", err)
	}
	return b, nil
}

func (b *Baseline) take(ctx context.Context, repo *git.Repo, carry *Carry) (err error) {
	b.Top = string(repo.Top)
	if b.Prefix, err = repo.Prefix(b.Dir); err != nil {
		return err
	}
	if carry != nil && carry.Top == b.Top && !carry.expired() && !carry.postdated() {
		b.found.Carry = carry
	}
	err = git.Together(func() (err error) {
		b.found.State, err = scan.First(ctx, repo, b.found.Carry.Rules())
		return err
	}, func() (err error) {
		b.found.Reflog, err = repo.Reflog(ctx, reflogMark)
		return err
	})
	if err != nil {
		return err
	}
	if b.found.Whole {
		b.rememberIgnored()
	}
	if b.found.Worktrees, err = repo.LinkedWorktrees(); err != nil {
		return err
	}
	b.Head = string(b.found.State.Head)
	return b.adoptHead(ctx, repo)
}

// adoptHead moves Head back to where the carry's first attempt started.
func (b *Baseline) adoptHead(ctx context.Context, repo *git.Repo) error {
	carry := b.found.Carry
	if carry == nil || carry.Head == b.Head {
		return nil
	}
	if carry.Head == "" {
		if carry.Unborn {
			b.Head = ""
		}
		return nil
	}
	if _, ok := git.ParseOID(carry.Head); ok {
		first, err := repo.Resolve(ctx, carry.Head)
		if err != nil || first != "" {
			b.Head = string(first)
			return err
		}
	}
	const gone = "the commit that an earlier attempt started at is gone: commits are counted from this attempt's start"
	b.found.Notes = append(b.found.Notes, gone)
	return nil
}

// Excuse returns a baseline that does not blame the attempt for what changed
// since rep was made, and the paths concerned. Call it after running something
// of your own in the tree, such as a test suite.
func (b *Baseline) Excuse(ctx context.Context, rep *Report) (*Baseline, []string, error) {
	if b.found.State == nil || rep == nil || rep.state == nil {
		return nil, nil, errors.New("donecheck: the report did not come from Check")
	}
	now, err := scan.Read(ctx, b.found.State.Repo, &b.found.State.Rules)
	if err != nil {
		return nil, nil, fmt.Errorf("donecheck: %w", err)
	}
	excused := *b
	excused.found.Excused, excused.found.excusing = slices.Clone(b.found.Excused), now
	blamed := set(rep.blamed)
	var paths []string
	for _, entry := range now.Entries {
		if before, dirty := rep.state.Find(entry.Path); !blamed[entry.Path] && (!dirty || !before.Same(entry)) && !b.isLog(entry) {
			excused.found.Excused = append(excused.found.Excused, entry)
			paths = append(paths, b.shown(entry.Path))
		}
	}
	return &excused, paths, nil
}

// shown is a path of the working tree as seen from Dir.
func (b *Baseline) shown(path text.Raw) string { return git.FromPrefix(b.Prefix, string(path)) }

// Scan returns the scan that the baseline was taken from. It is for belay's own packages,
// which snapshot a tree without scanning it again.
func (b *Baseline) Scan() *scan.State { return b.found.State }

// WithEntries returns a copy whose scan has other entries. It is for belay's own packages, which store those apart.
func (b *Baseline) WithEntries(entries []scan.Entry) *Baseline {
	copied := *b
	copied.found.State = new(*b.found.State)
	copied.found.State.Entries = entries
	return &copied
}

// ExcusingScan returns the scan that [Baseline.Excuse] has just taken. It is for belay's own packages.
func (b *Baseline) ExcusingScan() *scan.State { return b.found.excusing }

// Reflog returns the newest entries of HEAD's reflog at the baseline. It is for belay's own packages.
func (b *Baseline) Reflog() []git.Move { return b.found.Reflog }

type baselineJSON struct {
	Format int       `json:"format"`
	Dir    text.Raw  `json:"dir"`
	Top    text.Raw  `json:"top"`
	Prefix text.Raw  `json:"prefix"`
	Head   string    `json:"head"`
	Taken  time.Time `json:"taken"`
	found
}

// MarshalJSON writes the whole baseline, whatever bytes its paths hold.
func (b Baseline) MarshalJSON() ([]byte, error) {
	return json.Marshal(baselineJSON{baselineFormat, text.Raw(b.Dir), text.Raw(b.Top), text.Raw(b.Prefix), b.Head, b.Taken, b.found})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (b *Baseline) UnmarshalJSON(data []byte) error {
	var stored baselineJSON
	if err := json.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("donecheck: read baseline: %w", err)
	}
	if stored.Format != baselineFormat || stored.State == nil || stored.State.Repo == nil {
		return fmt.Errorf("donecheck: not a baseline of format %d", baselineFormat)
	}
	*b = Baseline{string(stored.Dir), string(stored.Top), string(stored.Prefix), stored.Head, stored.Taken, stored.found}
	return nil
}

func set[T comparable](items []T) map[T]bool {
	members := make(map[T]bool, len(items))
	for _, item := range items {
		members[item] = true
	}
	return members
}
