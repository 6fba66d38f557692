// Package scan reads the state of a working tree without writing to it. One
// scan serves both the done check and the snapshot, since the status in it is
// the most expensive thing belay does.
package scan

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// MaxDepth bounds how far repositories inside repositories are followed.
const MaxDepth = 4

// StateDir is belay's own directory, which no scan looks into.
const StateDir = ".belay"

// State is a working tree at one moment.
type State struct {
	Repo *git.Repo `json:"repo"`
	// Head is "" before the first commit, and Branch is "" when HEAD is detached.
	Head      git.OID       `json:"head,omitempty"`
	Branch    text.Raw      `json:"branch,omitempty"`
	Operation git.Operation `json:"operation,omitempty"`
	Stashes   []git.Stash   `json:"stashes,omitempty"`
	// Entries are the paths that differ from HEAD, sorted.
	Entries []Entry `json:"entries,omitempty"`
	Rules   Rules   `json:"rules"`
	// Ignored is what git ignores now.
	Ignored Ignored `json:"-"`
	// Uncovered are the untracked files that the rules ignore and git no longer does. They are not among Entries.
	Uncovered []text.Raw `json:"-"`
	// Flagged are the paths that have index flags.
	Flagged map[text.Raw]git.Flags `json:"-"`
	// Cut says that there were too many entries to list.
	Cut bool `json:"cut,omitempty"`
	// Unread lists what could not be read, and why.
	Unread []string `json:"unread,omitempty"`

	// hashed spares hashing the entries again.
	hashed hashedEntries
}

// Entry is one path that differs from HEAD.
type Entry struct {
	git.Change
	File File `json:"file"`
	// Hidden says that plain git status omits it, because of an index flag or
	// of an exclude pattern that is newer than the scan's rules.
	Hidden bool `json:"hidden,omitempty"`
	// WasIgnored says that the file is staged, and that the scan's rules ignore it.
	WasIgnored bool `json:"was_ignored,omitempty"`
	// Nested is the state of the submodule or repository at the path.
	Nested *State `json:"nested,omitempty"`
	// NestedRefs is a hash of that repository's branches and tags, so that it is saved again when only those have changed.
	NestedRefs string `json:"nested_refs,omitempty"`
}

// Same reports whether two entries have the same content, staged and on disk.
func (e Entry) Same(other Entry) bool { return e.Change == other.Change && e.File.Same(other.File) }

// onlyUncovered reports whether e is a submodule whose only changes are files that used to be ignored.
func (e Entry) onlyUncovered() bool {
	inner := e.Nested
	return inner != nil && len(inner.Uncovered) > 0 && len(inner.Entries) == 0 && !e.Staged() && inner.Head == e.Index.OID
}

// Read scans repo. If since is set, settings that changed after those rules were read
// cannot hide a change, show a file that was ignored, or run a program.
func Read(ctx context.Context, repo *git.Repo, since *Rules) (*State, error) {
	return read(ctx, repo, reading{since: since, files: newReader()})
}

// First is [Read] for the scan that begins a task, which a later Read will end. It may repeat a scan of a moment ago.
func First(ctx context.Context, repo *git.Repo, since *Rules) (*State, error) {
	return read(ctx, repo, reading{since: since, files: newReader(), first: true})
}

// reading says how one repository is scanned. depth counts the repositories around it.
type reading struct {
	since *Rules
	files *reader
	depth int
	first bool
}

func read(ctx context.Context, repo *git.Repo, how reading) (*State, error) {
	status, err := unhiddenStatus(ctx, repo, how)
	if err != nil {
		return nil, err
	}
	rules := status.rules
	shielded, err := readShield(repo)
	if err != nil {
		return nil, err
	}
	if len(shielded) > 0 {
		rules.Ignored = NewIgnored(slices.Concat(rules.Ignored, shielded))
	}
	state := &State{
		Repo: repo, Head: status.Head, Branch: text.Raw(status.Branch),
		Rules: rules, Ignored: NewIgnored(status.Ignored), Cut: status.Cut, Unread: status.Warnings, Flagged: status.flagged,
	}
	if state.Operation, err = repo.Operation(ctx); err != nil {
		return nil, err
	}
	if status.Stashes {
		if state.Stashes, err = repo.Stashes(ctx); err != nil {
			return nil, err
		}
	}
	state.Entries = slices.Grow(state.Entries, len(status.Changes))
	for i, change := range status.Changes {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		wasIgnored := change.Head.Mode == "" && !change.Conflicted() && rules.Ignored.Covers(change.Path)
		switch {
		case inStateDir(change.Path):
		case wasIgnored && change.Code == "??":
			state.Uncovered = append(state.Uncovered, change.Path)
		default:
			entry := Entry{Change: change, File: how.files.fingerprint(repo, change.Path, status.looks[i]), Hidden: status.hidden[change.Path], WasIgnored: wasIgnored}
			entry = state.descend(ctx, entry, how)
			if !entry.onlyUncovered() {
				state.Entries = append(state.Entries, entry)
			}
		}
	}
	sort.Slice(state.Entries, func(i, j int) bool { return state.Entries[i].Path < state.Entries[j].Path })
	if len(state.Entries) == 0 {
		state.Entries = nil
	}
	state.hashed = hashedEntries{state.Entries, state.EntriesDigest()}
	return state, nil
}

// descend scans the nested repository at entry, if there is one, and uses the digest of its state as its hash.
func (s *State) descend(ctx context.Context, entry Entry, outer reading) Entry {
	if entry.File.Kind != Repository {
		return entry
	}
	nested, err := OpenNested(ctx, s.Repo, entry.Path)
	if err == nil && outer.depth >= MaxDepth {
		err = fmt.Errorf("it lies more than %d repositories deep", MaxDepth)
	}
	if err == nil {
		entry.Nested, err = read(ctx, nested, reading{since: &s.Rules, files: outer.files, depth: outer.depth + 1})
	}
	if err != nil {
		s.Unread = append(s.Unread, fmt.Sprintf("the repository %s: %v", text.Path(string(entry.Path)), err))
		return entry
	}
	refs, err := nested.CommitRefs(ctx) // A broken ref must hide no edit. The snapshot reports it.
	entry.File.Hash, entry.NestedRefs = entry.Nested.Digest(), fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, refs, err)))
	for _, path := range entry.Nested.Uncovered {
		s.Uncovered = append(s.Uncovered, text.Raw(strings.TrimSuffix(string(entry.Path), "/"))+"/"+path)
	}
	return entry
}

// OpenNested opens the repository whose top is at path inside outer.
func OpenNested(ctx context.Context, outer *git.Repo, path text.Raw) (*git.Repo, error) {
	nested, err := git.Open(ctx, outer.Path(path))
	if err == nil && string(nested.Top) != outer.Path(path) {
		return nil, git.ErrNotRepository
	}
	return nested, err
}

// Find returns the entry at path.
func (s *State) Find(path text.Raw) (Entry, bool) {
	// Unlike slices.BinarySearchFunc, this copies no entry on its way.
	i, ok := sort.Find(len(s.Entries), func(i int) int { return strings.Compare(string(path), string(s.Entries[i].Path)) })
	if !ok {
		return Entry{}, false
	}
	return s.Entries[i], true
}
