// Package task holds the types of a project's work and the rules for changing
// them. It does no I/O.
package task

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// Limits on what a task holds.
const (
	MaxTitle        = 1000
	MaxText         = 16 << 20
	MaxPriority     = 1_000_000
	DefaultPriority = 100
)

// ID numbers a project's tasks from 1. A removed task's id is not used again.
type ID int

// ParseID reads an id as a person types it.
func ParseID(s string) (ID, error) {
	n, err := strconv.Atoi(strings.TrimPrefix(strings.TrimSpace(s), "#"))
	if err != nil || n < 1 {
		return 0, fault.Usage.Errorf("%q is not a task id; see the ids with: belay task list", s)
	}
	return ID(n), nil
}

func (id ID) String() string { return strconv.Itoa(int(id)) }

// Task is one piece of work for an agent.
type Task struct {
	ID          ID     `json:"id"`
	Title       string `json:"title"`
	Description string `json:"description"`
	// Priority orders the tasks that can run: the lowest number goes first.
	Priority  int    `json:"priority"`
	DependsOn []ID   `json:"depends_on"`
	Status    Status `json:"status"`
	Reason    Reason `json:"reason"`
	Attempts  int    `json:"attempts"`
	// Notes are belay's remarks on the task, and Guidance is a person's for the agent.
	Notes    []string `json:"notes"`
	Guidance []string `json:"guidance"`
	// Diagnosis says why the last attempt did not finish.
	Diagnosis string `json:"diagnosis"`
	// Result is the agent's last message, after what it reported in earlier turns. With reason needs_input, it is its question.
	Result string `json:"result"`
	Work   Work   `json:"work"`
	Place  Place  `json:"place"`
	Own
	// Review is nil until something of the task has been reviewed.
	Review    *Review   `json:"review"`
	Gate      *Gate     `json:"-"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Own is what belay do and belay wrap give a task. It holds for every attempt and review of it.
type Own struct {
	// Settings take the place of the project's. An empty value is the default.
	Settings map[string]string `json:"settings,omitempty"`
	// Wraps is the command of an interactive session, which stands for the agent.
	Wraps []text.Raw `json:"wraps,omitempty"`
	// OneOff says that the task is no part of the project's list.
	OneOff bool `json:"one_off,omitempty"`
}

// Session is the command of belay wrap as a shell would read it.
func (o Own) Session() string { return text.ShellLine(text.Convert[string](o.Wraps)) }

// Work is what a task's attempts have put into the repository.
type Work struct {
	// Open says that the work is neither delivered nor set aside, so that the
	// next attempt is measured from the same Base.
	Open    bool    `json:"open"`
	Base    git.OID `json:"base"`
	Head    git.OID `json:"head"`
	Branch  string  `json:"branch"`
	Commits int     `json:"commits"`
	// Own lists the task's commits, where not all from Base to Head are.
	Own []git.OID `json:"own,omitempty"`
	// LandedOn is the branch that has a done task's commits, where its agent left the one that the run was on.
	LandedOn string `json:"landed_on,omitempty"`
	// On is the branch that unfinished work was left on, unless a person has let it go on elsewhere.
	On string `json:"on,omitempty"`
	// Left summarises what was outstanding when the last attempt ended.
	Left string `json:"left"`
	// Operation is the merge, rebase or the like that the last attempt ended in the middle of.
	Operation git.Operation `json:"operation,omitempty"`
	// Next is the command that delivers the work, where trying again would not.
	Next string `json:"next,omitempty"`
	// Saved is the latest recovery ref with the task's work, and Aside the
	// branch that it was set aside on.
	Saved git.Ref `json:"saved,omitempty"`
	Aside string  `json:"aside,omitempty"`
	// Origins names, for each path that held the user's edits when the task
	// took it over, the snapshot that has them.
	Origins map[text.Raw]git.OID `json:"origins,omitempty"`
	// Unsure are paths that changed while no run was watching: they may be the user's. They are sorted.
	Unsure []text.Raw `json:"unsure,omitempty"`
	// Carry backs up the carry file, which an agent can reach.
	Carry *donecheck.Carry `json:"-"`
}

// Paths lists the uncommitted paths that are blamed on the task.
func (w Work) Paths() []text.Raw {
	if w.Carry == nil {
		return nil
	}
	return text.Convert[text.Raw](w.Carry.Paths)
}

// Owns reports whether a commit between Base and Head is the task's.
func (w Work) Owns(commit git.OID) bool { return w.Own == nil || slices.Contains(w.Own, commit) }

// ClearLeft records that nothing of what the last attempt left is outstanding any more.
func (w *Work) ClearLeft() { w.Left, w.Operation = "", "" }

// LeftUnfinished reports whether the last attempt ended in the middle of op.
func (w Work) LeftUnfinished(op git.Operation) bool { return op != "" && w.Operation == op }

// BranchPrefix starts the name of every task's own branch.
const BranchPrefix = "belay/task-"

// Branch is the name of the task's own branch. feature is "" outside one.
func (t *Task) Branch(feature string) string {
	return strings.TrimRight(text.Head(BranchPrefix+t.ID.String()+"-"+Slug(feature+" "+t.Title), 60), "-")
}

// Slug is the lower-case letters and digits of s, with hyphens between its words.
func Slug(s string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }), "-")
}

// Validate checks what a person may have typed.
func (t *Task) Validate() error {
	switch {
	case strings.TrimSpace(t.Title) == "":
		return fault.Usage.Errorf("a task needs a title")
	case utf8.RuneCountInString(t.Title) > MaxTitle:
		return fault.Usage.Errorf("the title is over %d characters; put the detail in --desc", MaxTitle)
	case len(t.Description) > MaxText:
		return fault.Usage.Errorf("the description is over %d MiB; commit it as a file and name that instead", MaxText>>20)
	case !utf8.ValidString(t.Title+t.Description) || strings.ContainsRune(t.Title+t.Description, 0):
		return fault.Usage.Errorf("the task is not plain text; save it as UTF-8")
	case t.Priority < 0 || t.Priority > MaxPriority:
		return fault.Usage.Errorf("priority %d is out of range; use 0 (first) to %d", t.Priority, MaxPriority)
	}
	return nil
}

// Note adds the remarks that the task does not have yet.
func (t *Task) Note(notes ...string) {
	for _, note := range notes {
		if note != "" && !slices.Contains(t.Notes, note) {
			t.Notes = append(t.Notes, note)
		}
	}
}

// Outcome is the status as people read it, such as "failed (timed_out)".
func (t *Task) Outcome() string {
	if t.Reason == "" {
		return string(t.Status)
	}
	return string(t.Status) + " (" + string(t.Reason) + ")"
}

// Reopens reports whether the task's review or delivery can be repeated without its agent.
func (t *Task) Reopens() bool {
	return t.Reason.AtGate() && (t.Gate != nil || t.Place.Isolation.Merges() && t.Work.Open)
}

// Next is the command that moves the task on, or "" if it needs none.
func (t *Task) Next() string {
	id := t.ID.String()
	switch {
	case t.Reason == NeedsInput:
		return "belay task reset " + id + ` --note "ANSWER"`
	case t.Gate != nil && t.Reason == ReviewUnavailable && t.Review.Verdict == TooLarge:
		return "belay review approve " + id + ` --reason "WHY"`
	case t.Reason == NotDelivered && t.Work.Next != "":
		return t.Work.Next
	case t.Reopens() && t.Reason != ReviewRejected:
		return "belay review retry " + id
	case t.Wraps != nil && t.Reason == AgentExited && t.Gate != nil && len(t.Gate.Held) > 0:
		// A held push may be why the command failed, and would be again.
		return "belay wrap -- true"
	case t.Wraps != nil && (t.Status == Failed || t.Status == Pending):
		return "belay wrap -- " + text.Line(t.Session(), 200)
	case t.Status == Failed:
		return "belay task reset " + id
	case t.Status == Pending:
		return "belay run"
	}
	return ""
}

// Cycle returns a chain of dependencies that leads from id back to it, or nil.
func Cycle(id ID, dependsOn map[ID][]ID) []ID {
	visited := map[ID]bool{}
	var walk func(at ID) []ID
	walk = func(at ID) []ID {
		for _, next := range dependsOn[at] {
			if next == id {
				return []ID{at, id}
			}
			if !visited[next] {
				visited[next] = true
				if chain := walk(next); chain != nil {
					return append([]ID{at}, chain...)
				}
			}
		}
		return nil
	}
	return walk(id)
}

// Join writes ids with sep between them.
func Join(ids []ID, sep string) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = id.String()
	}
	return strings.Join(names, sep)
}

// Disown is the command that takes paths back from the task, whose project is at prefix in its repository.
func (t *Task) Disown(prefix string, paths []text.Raw) string {
	const most = 10
	words := []string{"belay", "task", "disown", t.ID.String()}
	if len(paths) > most {
		return text.ShellLine(words) + " PATH..."
	}
	for _, path := range paths {
		name := git.FromPrefix(prefix, string(path))
		if strings.HasPrefix(name, "-") {
			name = "./" + name
		}
		words = append(words, name)
	}
	return text.ShellLine(words)
}
