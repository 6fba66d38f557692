// Package undo takes back what happened in a repository between two of its states, and keeps what has happened since.
//
// span.go and history.go are the record. plan.go works out the changes in memory, with a file for each part
// of a repository. operation.go puts a plan on record and apply.go carries it out, so that a kill loses nothing.
package undo

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// Kind says what was at work during a span.
type Kind string

// The kinds. A Turn is one of a conversation under the hooks.
const (
	Run     Kind = "run"
	Do      Kind = "do"
	Wrap    Kind = "wrap"
	Turn    Kind = "turn"
	Undo    Kind = "undo"
	Redo    Kind = "redo"
	Recover Kind = "recover"
)

// SpanID names a span. The names sort by the time at which the spans began.
type SpanID string

// Span is one attempt at a task, one turn or one undo, with the repository's state on each side of it.
type Span struct {
	ID   SpanID `json:"id"`
	Kind Kind   `json:"kind"`
	// Project is the project's root as [vault.Vault.Place] gives it, or "" for a turn. Tree names the working tree that it is in.
	Project text.Raw   `json:"project,omitempty"`
	Tree    text.Raw   `json:"tree"`
	Run     task.RunID `json:"run,omitempty"`
	Task    task.ID    `json:"task,omitempty"`
	// Attempt is the key of the task's attempt, and Reopening counts how often that had been sent through the gate again.
	Attempt   string    `json:"attempt,omitempty"`
	Reopening int       `json:"reopening,omitempty"`
	Title     string    `json:"title"`
	Began     time.Time `json:"began"`
	Ended     time.Time `json:"ended,omitzero"`

	// After is zero while the span is open, and if it left no repository. Since is the state in which its run began.
	Before git.Tip `json:"before"`
	After  git.Tip `json:"after,omitzero"`
	Since  git.Tip `json:"since,omitzero"`

	Reach
	Delivery
	// Takes are the spans that an undo or a redo took back, and Tasks those whose status it changed.
	Takes []SpanID  `json:"takes,omitempty"`
	Tasks []Retired `json:"tasks,omitempty"`
}

// Reach says which changes during a span were its own. Elsewhere the user may have been at work, so only losses are taken back.
type Reach struct {
	// Owned are the working trees in which every change is the span's. In the Fenced ones none is.
	Owned  []text.Raw `json:"owned,omitempty"`
	Fenced []text.Raw `json:"fenced,omitempty"`
	// Sandboxed says that the agent could not touch the repository at all.
	Sandboxed bool `json:"sandboxed,omitempty"`
	// Stopped, if set, is when the agent stopped. The state after the span was taken later, as after a kill.
	Stopped time.Time `json:"stopped,omitzero"`
	// Late has the [PathKey] of each file that changed in between, and so may be the user's.
	Late []text.Raw `json:"late,omitempty"`
	// Unseen says that nobody saw the span end, so that any of its changes may be the user's.
	Unseen bool `json:"unseen,omitempty"`
	// Touched has a key for each thing that an undo or a redo has changed. The user may have worked while that was cut off.
	Touched []text.Raw `json:"touched,omitempty"`
	// Spared are paths in Tree that something else has changed. Foreign are commits that somebody else has made.
	Spared  []text.Raw `json:"spared,omitempty"`
	Foreign []git.OID  `json:"foreign,omitempty"`
	// Stashes are those of the task's earlier attempts, which are its own to drop.
	Stashes []git.OID `json:"stashes,omitempty"`
}

// Delivery is what belay did for a task that had a branch of its own.
type Delivery struct {
	// Branch is the task's. Cut says that this attempt made it, from Home.
	Branch git.Ref `json:"branch,omitempty"`
	Cut    bool    `json:"cut,omitempty"`
	Home   git.Ref `json:"home,omitempty"`
	// Merge is the advance of the task's target, and Upstream what the remote brought into that.
	Merge    git.RefMove `json:"merge,omitzero"`
	Upstream git.OID     `json:"upstream,omitempty"`
}

// Retired is a task that an undo took back, with what a redo gives back to it.
type Retired struct {
	ID    task.ID          `json:"id"`
	Work  record.Work      `json:"work"`
	Carry *donecheck.Carry `json:"carry,omitempty"`
	Gate  *gate.State      `json:"gate,omitempty"`
	// Earlier are the results that the task's work built on.
	Earlier []record.Standing `json:"earlier,omitempty"`
	// FollowUp is set if only follow-ups are taken back. It has the task as it stood, and Keeps counts those of Earlier that stand.
	FollowUp *record.Standing `json:"follow_up,omitempty"`
	Keeps    int              `json:"keeps,omitempty"`
}

const historyDir = "history"

// Begin starts the span, in a repository whose state is before.
func (s *Span) Begin(before *repostate.State) {
	s.Began, s.Before = time.Now(), before.Saved
	s.ID = SpanID(fmt.Sprintf("%d-%s", s.Began.UnixMicro(), strings.ToLower(rand.Text()[:4])))
}

func (id SpanID) file() string { return filepath.Join(historyDir, string(id)+".json") }

// Save writes the span to the vault.
func (s *Span) Save(v *vault.Vault) error { return vault.Write(v, s.ID.file(), s) }

// Forget removes the span from the vault.
func (s *Span) Forget(v *vault.Vault) error { return os.RemoveAll(v.File(s.ID.file())) }

// Load returns one span, or nil if the vault does not have it.
func Load(v *vault.Vault, id SpanID) (*Span, error) {
	s := &Span{}
	if found, err := vault.Read(v, id.file(), s); !found {
		return nil, err
	}
	return s, nil
}

// PinOwner names the pins of the span's attempt. The name starts with what [PinPrefix] gives for its project.
func (s *Span) PinOwner() string { return PinPrefix(s.Project) + string(s.ID) }

// PinPrefix starts the names of one project's pins.
func PinPrefix(place text.Raw) string { return fmt.Sprintf("%.6x-", sha256.Sum256([]byte(place))) }

// isBelays reports whether belay itself made the span's changes, so that all of them are its own.
func (s *Span) isBelays() bool { return s.Kind == Undo || s.Kind == Redo || s.Kind == Recover }

func (s *Span) owns(worktree text.Raw) bool { return slices.Contains(s.Owned, worktree) }

// PathKey names a path of one working tree.
func PathKey(worktree, path text.Raw) text.Raw { return "file " + worktree + "/" + path }

func gitFileKey(path text.Raw) text.Raw  { return "git " + path }
func refKey(ref git.Ref) text.Raw        { return text.Raw(ref) }
func stashKey(stash git.OID) text.Raw    { return "stash " + text.Raw(stash) }
func worktreeKey(name text.Raw) text.Raw { return "worktree " + name }

// touches reports whether the span can have changed the thing with that key.
func (s *Span) touches(key text.Raw) bool {
	_, found := slices.BinarySearch(s.Touched, key)
	return found || !s.isBelays()
}

// FindLate fills in Late, for a span whose agent stopped some time before the state after it was taken.
func (s *Span) FindLate(ctx context.Context, v *vault.Vault, before, after *repostate.State) error {
	for _, w := range after.Worktrees {
		then := before.Worktree(w.Name)
		if w.Content == nil || then == nil || then.Content == nil {
			continue
		}
		late, err := lateFiles(ctx, v, then, &w, s.Stopped)
		if err != nil {
			return err
		}
		s.Late = append(s.Late, late...)
	}
	s.Late = distinct(s.Late)
	return nil
}

// lateFiles returns the [PathKey] of each file that is uncommitted in either state of a worktree, and has changed after stopped.
func lateFiles(ctx context.Context, v *vault.Vault, before, after *repostate.Worktree, stopped time.Time) (late []text.Raw, err error) {
	was, _, wasErr := before.Items(ctx, v)
	is, _, isErr := after.Items(ctx, v)
	// A file that is gone has no time. Putting it back loses nothing.
	for _, path := range slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is)) {
		if changed, err := salvage.Changed(filepath.Join(string(after.Top), string(path))); err == nil && changed.After(stopped) {
			late = append(late, PathKey(after.Name, path))
		}
	}
	return late, errors.Join(wasErr, isErr)
}

// lastSeen is the latest time at which the span's agent is known to have been at work.
func (s *Span) lastSeen() time.Time { return cmp.Or(s.Stopped, s.Ended, s.Began) }

// unwatched reports whether nobody saw the span end.
func (s *Span) unwatched() bool { return s.Unseen || s.Ended.IsZero() }
