// Package repostate records a whole repository at one moment, and rebuilds one from such a record.
//
// A state is a commit in the vault. Its tree has state.json, git's own files and the ignored files.
// Its parents are the tips of the refs, the stashes and a snapshot of each working tree.
package repostate

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// Namespace holds the states. Each ref is named for the time at which it was made.
const Namespace = git.Namespace + "states/"

const (
	format    = 1
	stateFile = "state.json"
	// gitFilesDir holds git's own files in a state's tree.
	gitFilesDir = "git/"
	// latestFile, in the vault, has the newest state.
	latestFile = "latest.json"
	// replacedFile has the last state of a repository in whose place another has been made.
	replacedFile = "replaced.json"
)

// State is a repository at one moment.
type State struct {
	// Saved is the state's ref in the vault.
	Saved  git.Tip `json:"saved,omitzero"`
	Format int     `json:"format"`
	// Top is where the repository was, and Identity tells it from another in the same place.
	Top      text.Raw `json:"top"`
	Identity string   `json:"identity"`
	// Refs leaves out the stash, and the refs that are in Symbolic.
	Refs     map[git.Ref]git.OID `json:"refs"`
	Symbolic map[git.Ref]git.Ref `json:"symbolic"`
	Stashes  []git.Stash         `json:"stashes"`
	// GitFiles are the settings, the hooks and the like, by their paths in git's directory.
	GitFiles  Files      `json:"git_files"`
	Worktrees []Worktree `json:"worktrees"`
	// Modules has the branches and tags of each submodule, by the path of its git directory in the repository's.
	Modules map[text.Raw]map[git.Ref]git.OID `json:"modules,omitempty"`
}

// Worktree is one working tree of a state.
type Worktree struct {
	// Name is "" for the main one.
	Name text.Raw `json:"name"`
	Top  text.Raw `json:"top"`
	// Branch is "" when HEAD is detached, and Head is "" before the first commit.
	Branch git.Ref `json:"branch,omitempty"`
	Head   git.OID `json:"head,omitempty"`
	// Belays marks the worktree of a task or of another feature. Its files are saved by the run that works there.
	Belays bool `json:"belays,omitempty"`
	// Content is nil if the files were not read.
	*Content `json:"content,omitempty"`
}

// Content is what a working tree holds beyond its HEAD.
type Content struct {
	// Snapshot has the uncommitted changes. It is "" if there are none. Digest is the version of the scan, if all was saved.
	Snapshot git.OID                `json:"snapshot,omitempty"`
	Digest   string                 `json:"digest"`
	Flags    map[text.Raw]git.Flags `json:"flags,omitempty"`
	Rules    scan.Rules             `json:"rules"`
	// Ignored are the ignored files. Unlisted are the ignored paths that were not looked into.
	Ignored  Files        `json:"ignored,omitempty"`
	Unlisted scan.Ignored `json:"unlisted,omitempty"`
}

// Worktree returns the working tree with that name, or nil.
func (s *State) Worktree(name text.Raw) *Worktree {
	if i := slices.IndexFunc(s.Worktrees, func(w Worktree) bool { return w.Name == name }); i >= 0 {
		return &s.Worktrees[i]
	}
	return nil
}

// Tips lists the objects that the refs, the stashes and the HEADs name.
func (s *State) Tips() []git.OID {
	tips := slices.Collect(maps.Values(s.Refs))
	for _, stash := range s.Stashes {
		tips = append(tips, stash.OID)
	}
	for _, w := range s.Worktrees {
		tips = append(tips, w.Head)
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(tips))), func(tip git.OID) bool { return tip == "" })
}

// NewRef names a ref that is pruned with the states of its time.
func NewRef() git.Ref {
	return Namespace + git.Ref(fmt.Sprintf("%d-%s", time.Now().UnixMicro(), strings.ToLower(rand.Text()[:4])))
}

// TimeOf returns when a ref under [Namespace] was made.
func TimeOf(ref git.Ref) time.Time {
	digits, _, _ := strings.Cut(strings.TrimPrefix(string(ref), string(Namespace)), "-")
	micro, _ := strconv.ParseInt(digits, 10, 64) // Any other name counts as very old.
	return time.UnixMicro(micro)
}

// Read returns a saved state.
func Read(ctx context.Context, v *vault.Vault, saved git.Tip) (*State, error) {
	s := &State{}
	data, err := v.Content(ctx, "blob", string(saved.OID)+":"+stateFile)
	if err == nil {
		err = json.Unmarshal([]byte(data), s)
	}
	if err == nil {
		s.Saved = saved
		err = s.arrive(v)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s in the vault: %w", saved.Ref, err)
	}
	return s, nil
}

// Latest returns the newest state, or nil if there is none.
func Latest(v *vault.Vault) (*State, error) { return readFile(v, latestFile) }

// Replaced returns the last state of the repository that was there before the present one. It is nil if the vault has none.
func Replaced(ctx context.Context, v *vault.Vault) (*State, error) {
	s, err := readFile(v, replacedFile)
	if s == nil || err != nil {
		return nil, err
	}
	if kept, err := v.Resolve(ctx, string(s.Saved.Ref)); kept == "" {
		return nil, err
	}
	return s, nil
}

func readFile(v *vault.Vault, name string) (*State, error) {
	s := &State{}
	if found, err := vault.Read(v, name, s); !found {
		return nil, err
	}
	return s, s.arrive(v)
}

// arrive completes a state that was just read.
func (s *State) arrive(v *vault.Vault) error {
	if s.Format != format {
		return fmt.Errorf("the saved state has format %d; upgrade belay", s.Format)
	}
	s.moveTo(v.Source.Top)
	return nil
}

// moveTo changes the paths in the state to those of a repository that has moved to top.
func (s *State) moveTo(top text.Raw) {
	for i, w := range s.Worktrees {
		if proc.Within(string(w.Top), string(s.Top)) {
			s.Worktrees[i].Top = top + w.Top[len(s.Top):]
		}
	}
	s.Top = top
}

// WriteSettingsDiff writes how git's settings and hooks differ between two states.
func WriteSettingsDiff(ctx context.Context, w io.Writer, v *vault.Vault, from, to git.OID) error {
	deltas, err := v.Deltas(ctx, from, to)
	var paths []text.Raw
	for _, delta := range deltas {
		if name, isGits := strings.CutPrefix(string(delta.Path), gitFilesDir); isGits && IsSetting(text.Raw(name)) {
			paths = append(paths, delta.Path)
		}
	}
	if err != nil || len(paths) == 0 {
		return err
	}
	var diff strings.Builder
	if err := v.WriteDiff(ctx, &diff, from, to, ".", paths); err != nil {
		return err
	}
	for line := range strings.Lines(diff.String()) {
		if _, err := io.WriteString(w, git.URL(line).Shown()); err != nil {
			return err
		}
	}
	return nil
}
