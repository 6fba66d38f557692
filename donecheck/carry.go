package donecheck

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

const (
	// CarryMaxAge is the age at which a carry stops counting. A task that is
	// taken up again after that starts from the tree as it then is.
	CarryMaxAge = 7 * 24 * time.Hour
	// CarrySuffix ends the name of a carry file, after the task's id.
	CarrySuffix = "_uncommitted.json"

	carryFormat   = 1
	maxCarryBytes = 64 << 20
	// maxClockSkew is how far ahead of this machine's clock a carry may be dated.
	maxClockSkew = 24 * time.Hour
)

// Carry hands the blame for unfinished work from one attempt at a task to the
// next. It is not a security measure: an agent may be able to write to it.
type Carry struct {
	Format int `json:"format"`
	TaskID int `json:"task_id"`
	// Top is the working tree it belongs to. [Take] ignores it in any other.
	Top string `json:"top"`
	// Paths are the uncommitted paths, relative to Top.
	Paths []string `json:"paths,omitempty"`
	// Head is the commit that the task's first attempt started at. Unborn says
	// that there was none yet.
	Head   string `json:"head,omitempty"`
	Unborn bool   `json:"unborn,omitempty"`
	// At is when it was made or written.
	At time.Time `json:"at"`

	more *carried
}

// carried is the rest of the blame, and the rules that the task started under.
type carried struct {
	Rules     *scan.Rules   `json:"rules,omitempty"`
	Mixed     []text.Raw    `json:"mixed,omitempty"`
	Stashes   []git.OID     `json:"stashes,omitempty"`
	Strays    []strayTip    `json:"strays,omitempty"`
	Made      []git.OID     `json:"made,omitempty"`
	Arrivals  []git.OID     `json:"arrivals,omitempty"`
	Operation git.Operation `json:"operation,omitempty"`
	OnBranch  bool          `json:"on_branch,omitempty"`
	Excused   []scan.Entry  `json:"excused,omitempty"`
	// Worktrees are those that the task added, and Since is when it began to change one that it did not.
	Worktrees []text.Raw `json:"worktrees,omitempty"`
	Since     time.Time  `json:"since,omitzero"`
}

func (b *Baseline) carried() carried { return b.found.Carry.rest() }

// rest returns the unexported part of c, which is empty if c is nil or was built by hand.
func (c *Carry) rest() carried {
	if c == nil || c.more == nil {
		return carried{}
	}
	return *c.more
}

func (c *Carry) expired() bool { return !c.At.IsZero() && time.Since(c.At) > CarryMaxAge }

// postdated reports whether the carry is dated in the future, which would keep it from expiring.
func (c *Carry) postdated() bool { return time.Until(c.At) > maxClockSkew }

// Rules returns the settings under which c's paths show, or nil for the
// current ones. It is for belay's own packages.
func (c *Carry) Rules() *scan.Rules { return c.rest().Rules }

// Next is the carry for the attempt after the one that rep describes: all that
// is blamed now, and the commit that the task started from.
func (b *Baseline) Next(taskID int, rep *Report) *Carry {
	c := &Carry{Format: carryFormat, TaskID: taskID, Top: b.Top, Head: b.Head, Unborn: b.Head == "", At: time.Now()}
	if rep == nil {
		return c
	}
	if rep.state == nil {
		// A report that was built by hand, or decoded, knows only what it lists.
		for _, change := range rep.Uncommitted {
			c.Paths = append(c.Paths, git.FromTop(b.Prefix, change.Path))
		}
		return c
	}
	c.Paths = text.Convert[string](rep.blamed)
	c.more = &carried{
		Mixed: rep.mixed, Stashes: rep.stashes, Strays: rep.strays, Made: rep.made, Arrivals: rep.arrivals, Worktrees: rep.worktrees,
		Operation: git.Operation(rep.Operation), OnBranch: b.found.State.Branch != "" || b.carried().OnBranch,
	}
	if slices.ContainsFunc(rep.Elsewhere, func(p Place) bool { return p.Shared }) {
		c.more.Since = b.since()
	}
	// Settings changed between attempts are the user's, unless they hide this work or show the user's ignored files.
	misread := func(path text.Raw) bool {
		entry, _ := rep.state.Find(path)
		return entry.Hidden || entry.WasIgnored
	}
	if rep.Uncovered > 0 || slices.ContainsFunc(rep.blamed, misread) {
		c.more.Rules = &b.found.State.Rules
	}
	return c
}

// Commits lists the stashes and the stray branch tips that c carries. It is
// for belay's own packages.
func (c *Carry) Commits() []git.OID {
	commits := slices.Clone(c.rest().Stashes)
	for _, stray := range c.rest().Strays {
		commits = append(commits, stray.Tip)
	}
	return commits
}

type plainCarry Carry

type carryJSON struct {
	plainCarry
	Top   text.Raw   `json:"top"`
	Paths []text.Raw `json:"paths,omitempty"`
	More  *carried   `json:"more,omitempty"`
}

// MarshalJSON writes a path that is not UTF-8, or that starts with a double
// quote, as a quoted Go string.
func (c Carry) MarshalJSON() ([]byte, error) {
	return json.Marshal(carryJSON{plainCarry(c), text.Raw(c.Top), text.Convert[text.Raw](c.Paths), c.more})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (c *Carry) UnmarshalJSON(data []byte) error {
	var stored carryJSON
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*c = Carry(stored.plainCarry)
	c.Top, c.Paths = string(stored.Top), text.Convert[string](stored.Paths)
	c.more = stored.More
	// These names become arguments of git.
	for _, name := range slices.Concat(c.Commits(), c.rest().Made, c.rest().Arrivals) {
		if _, ok := git.ParseOID(string(name)); !ok {
			return fmt.Errorf("%q is not a commit name", text.Head(string(name), 80))
		}
	}
	return nil
}

// WriteCarry replaces the file at path with c in one step, and creates its
// directory if need be.
func WriteCarry(path string, c *Carry) error {
	if c == nil {
		return errors.New("donecheck: write carry: it is nil")
	}
	stored := *c
	stored.Format = cmp.Or(stored.Format, carryFormat)
	if stored.At.IsZero() {
		stored.At = time.Now()
	}
	data, err := json.Marshal(stored)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err == nil {
		err = renameio.WriteFile(path, append(data, '\n'), 0o600)
	}
	if err != nil {
		return fmt.Errorf("donecheck: write carry: %w", err)
	}
	return nil
}

// ReadCarry returns the carry of task taskID at path. It is nil, with no
// error, if the file is missing, older than [CarryMaxAge] or another task's. A
// file that is damaged, dated in the future, a link, or over 64 MiB is an error.
func ReadCarry(path string, taskID int) (*Carry, error) {
	data, err := scan.ReadFile(path, maxCarryBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var content string
	if err == nil {
		content, err = text.Decode(data)
	}
	var c Carry
	if err == nil {
		err = json.Unmarshal([]byte(content), &c)
	}
	if err == nil && c.Format != carryFormat {
		err = fmt.Errorf("its format is %d, and this version reads %d", c.Format, carryFormat)
	}
	if err == nil && c.postdated() {
		err = fmt.Errorf("it is dated %s, in the future", c.At.Format(time.DateOnly))
	}
	if err != nil {
		return nil, fmt.Errorf("donecheck: read carry %s: %w", path, err)
	}
	if c.TaskID != taskID || c.expired() {
		return nil, nil
	}
	return &c, nil
}

// ClearCarry deletes the carry at path. A missing one is no error.
func ClearCarry(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("donecheck: clear carry: %w", err)
	}
	return nil
}

// PruneCarries deletes the carries in dir that were last modified before
// cutoff, and returns their number and total size. With dryRun it only counts.
// A carry is a regular file named <task id>_uncommitted.json; links and all
// other files are left alone.
func PruneCarries(dir string, cutoff time.Time, dryRun bool) (int, int64, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, 0, nil
	}
	var count int
	var size int64
	for _, entry := range entries {
		id, ok := strings.CutSuffix(entry.Name(), CarrySuffix)
		if !ok || id == "" || strings.Trim(id, "0123456789") != "" || !entry.Type().IsRegular() {
			continue
		}
		info, failure := entry.Info()
		if failure == nil && !info.ModTime().Before(cutoff) {
			continue
		}
		if failure == nil && !dryRun {
			failure = os.Remove(filepath.Join(dir, entry.Name()))
		}
		if failure == nil {
			count++
			size += info.Size()
		} else if !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	if err != nil {
		err = fmt.Errorf("donecheck: prune carries: %w", err)
	}
	return count, size, err
}
