// Package attempt holds what the steps of one try at a task work on, and writes that to the store.
// It decides nothing: package pipeline runs the steps, and package task says what follows each.
package attempt

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/gate/review"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/ports"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
)

// maxSummary is how much of what an agent says is kept on its task.
const maxSummary = 16 << 10

// Attempt is one try at a task. One goroutine works on it at a time.
type Attempt struct {
	Run      *Run
	Home     *home.Home
	Settings *config.Config
	Masker   transcript.Masker
	// Task is as the attempt found it, until its end is recorded.
	Task *record.Task
	Row  *store.Attempt
	// Log is the transcript. It is nil for an attempt that is being recovered.
	Log   *transcript.File
	Ports ports.Range
	// From, if set, is the commit that the task's branch is to be cut from.
	From git.OID

	// The workspace sets these. Repo is the working tree that holds Dir, or nil outside a repository.
	Dir   string
	Repo  *git.Repo
	Place record.Place
	// Fresh says that the working tree has just been made for the task.
	Fresh bool

	// Failing is how the check has ended on the base, if it did not pass. CheckLeft are the paths that it changed in the workspace.
	Failing   *work.CheckFailure
	CheckLeft []string

	// Checked is how the check command has last ended in this attempt, or "".
	Checked string
	// BroughtBack is the branch that the task's work was set aside on, if that work is in the tree again.
	BroughtBack *git.Tip

	// The coder sets these. Result is that of its latest turn, and HandedBack has the uncommitted work at each hand-back.
	Rules      work.Rules
	Result     work.Result
	HandedBack []work.Result
	AgentTime  time.Duration
	Origin     *record.Provenance
	// Ignored are the files that the task has made and git ignores, and Private the user's ignored files that it has committed.
	Ignored, Private scan.Ignored

	// Flags are what the guards have found, and Guarded the objects that they have read.
	Flags   []task.Flag
	Guarded []git.OID
	// GuardedPushes are those that the guards have stopped with the task.
	GuardedPushes []gate.Planned

	// The gate's keeper sets these. Gate is never nil, but is stored only if Gated or if a push waits. Hold is nil where nothing stands before a push.
	Gated  bool
	Gate   *gate.State
	Hold   *hold.Spec
	Review *gate.Review
	// Judged says that this attempt had something to review, or an approval to carry out.
	Judged bool

	// Latest is a scan of the tree since which nothing has run there, or nil.
	Latest *scan.State
	// Unattributed are the paths that changed while no run was watching.
	Unattributed []text.Raw

	// state is the task's after pending, the events that are not stored yet.
	state     task.State
	pending   []task.Event
	notes     []string
	interrupt context.CancelCauseFunc
}

// New returns an attempt that stands in the project's directory until a workspace moves it.
func New(run *Run, settings *config.Config, t *record.Task, row *store.Attempt) *Attempt {
	a := &Attempt{
		Run: run, Home: run.Home, Settings: settings, Masker: settings.Masker(), Task: t, Row: row,
		Dir: run.Home.Dir.Root, Repo: run.Checkout, Place: t.Place, Gate: &gate.State{}, state: t.State,
	}
	if t.Work.Open || t.Gate != nil || row.Reopened() {
		a.Flags, a.Guarded, a.GuardedPushes = t.Flags, t.Work.Guarded, t.Work.GuardedPushes
		a.Ignored, a.Private = t.Work.Ignored, t.Work.Private
	}
	return a
}

// Prefix is the path from the top of the repository to the task's directory. It is "" where the work is not checked.
func (a *Attempt) Prefix() string {
	if a.Row.Baseline == nil {
		return ""
	}
	return a.Row.Baseline.Prefix
}

// PushesFreely reports whether a push can reach its remote while the agent works.
func (a *Attempt) PushesFreely() bool { return a.Hold == nil || a.Hold.Passing }

// Base is the commit that the task's work is measured from. It is "" where the work is not checked.
func (a *Attempt) Base() git.OID {
	if a.Row.Baseline == nil {
		return ""
	}
	return git.OID(a.Row.Baseline.Head)
}

// Head is the commit that was checked out when the tree was last read. It is "" where the work is not checked.
func (a *Attempt) Head() git.OID {
	if a.Result.Report == nil {
		return ""
	}
	return git.OID(a.Result.Report.Head)
}

// Target returns the tip of the branch that the task is to be merged into, or "" if there is none.
func (a *Attempt) Target(ctx context.Context) (git.OID, error) {
	if a.Place.Target == "" {
		return "", nil
	}
	return a.Run.Checkout.Resolve(ctx, string(git.BranchRef(a.Place.Target)))
}

// Inspect runs the done check in place of a turn, and keeps the result.
func (a *Attempt) Inspect(ctx context.Context) error {
	a.Result.Message = cmp.Or(a.Result.Message, a.Task.Result)
	if a.Row.Baseline == nil {
		return nil
	}
	opts := a.Rules.Options()
	if a.Hold != nil {
		opts = a.Hold.Counting(ctx, opts, a.Repo, a.Gate.Held)
	}
	reading, err := work.Read(ctx, a.Dir, a.Row.Baseline, opts)
	if err != nil {
		return err
	}
	a.Result.Report, a.Result.Carry = reading.Report, a.Row.Baseline.Next(int(a.Task.ID), reading.Report)
	return nil
}

// EndUnstarted returns cause, which ends the attempt before a turn. It reads the tree first, or the task would count as having work there.
func (a *Attempt) EndUnstarted(ctx context.Context, cause error) error {
	if a.Result.Report != nil || a.Task.Work.Open {
		return cause
	}
	return cmp.Or(a.Inspect(context.WithoutCancel(ctx)), cause)
}

// Scan returns repo as the last turn left it.
func (a *Attempt) Scan(ctx context.Context, repo *git.Repo) (*scan.State, error) {
	if a.Result.Report != nil {
		if state, _ := a.Result.Report.Scan(); state != nil {
			return state, nil
		}
	}
	return scan.Read(ctx, repo, nil)
}

// Carried returns the uncommitted paths that were not the user's as the attempt began:
// those of the task's earlier attempts, and those of other tasks in a shared tree.
func (a *Attempt) Carried() map[text.Raw]bool {
	paths := map[text.Raw]bool{}
	for _, path := range a.Row.Neighbours {
		paths[path] = true
	}
	if carry := a.Home.Carry(a.Task); carry != nil {
		for _, path := range carry.Paths {
			paths[text.Raw(path)] = true
		}
	}
	return paths
}

// NotTheUsers is those of the uncommitted paths in a starting snapshot that are not the user's:
// the paths of earlier attempts, belay's log and the check command's output.
// A tracked file that the check changed is the user's once the agent touches it.
func (a *Attempt) NotTheUsers(start salvage.Manifest, now *scan.State) map[text.Raw]bool {
	paths := a.Carried()
	if a.Row.Baseline == nil {
		return paths
	}
	if a.Fresh {
		for _, item := range start.Items {
			paths[item.Path] = true // What a new worktree starts with is its set-up's.
		}
	}
	for _, path := range a.Row.Baseline.Logs() {
		paths[text.Raw(path)] = true
	}
	for _, path := range text.Convert[text.Raw](a.Row.Baseline.Excused()) {
		item, _ := start.Find(path)
		_, dirty := now.Find(path)
		if item.Code == "??" || dirty && !a.Blames(path) {
			paths[path] = true
		}
	}
	return paths
}

// Blames reports whether an uncommitted path counts as the task's.
func (a *Attempt) Blames(path text.Raw) bool {
	if a.Result.Carry == nil {
		return false
	}
	_, blamed := slices.BinarySearch(a.Result.Carry.Paths, string(path))
	return blamed
}

// StillUnattributed lists, in order, the task's uncommitted paths that may be the user's.
func (a *Attempt) StillUnattributed() []text.Raw {
	paths := slices.Concat(a.Task.Work.Unattributed, a.Unattributed)
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path text.Raw) bool { return !a.Blames(path) })
}

// Summary is what the agent has said of its work, without secrets.
func (a *Attempt) Summary() string {
	masked := a.Result
	masked.Mask(a.Masker.Mask)
	return masked.Summary(maxSummary)
}

// ShownPushes are the planned pushes as people see them.
func (a *Attempt) ShownPushes() []gate.Push {
	pushes := []gate.Push{}
	for _, d := range a.Gate.Plan {
		at := "."
		if a.Repo == nil || d.Repo.CommonDir != a.Repo.CommonDir {
			at = review.Relative(a.Dir, string(d.Repo.Top))
		}
		push := d.Shown(at)
		push.Reason = a.Masker.Mask(push.Reason)
		pushes = append(pushes, push)
	}
	return pushes
}

// Helped notes in the provenance that the task had something which a reproduction lacks.
func (a *Attempt) Helped(help record.Help) {
	if a.Origin != nil && !slices.Contains(a.Origin.Helps, help) {
		a.Origin.Helps = append(a.Origin.Helps, help)
	}
}

// Wording is a digest of what people have written for the task, with the given messages.
func (a *Attempt) Wording(messages []string) string {
	wording := []string{a.Settings.Goal, a.Settings.Instructions, a.Task.Title, a.Task.Description, fmt.Sprint(messages)}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", wording)))
}

// Saving says where and how often the attempt's checkpoints are taken.
func (a *Attempt) Saving() work.Saving {
	return work.Saving{
		Under: salvage.Checkpoints + git.Ref(a.Row.Key()+"/"),
		Every: a.Settings.Salvage.CheckpointEvery, MaxFile: a.Settings.Salvage.MaxFile,
	}
}

// Scope names the recovery refs of the attempt.
func (a *Attempt) Scope() salvage.Scope {
	return salvage.Scope{Run: a.Row.Run, Feature: a.Home.Dir.Feature(), Task: a.Task.ID, Role: a.Row.Role}
}

// HoldDir is where the attempt's held pushes are recorded.
func (a *Attempt) HoldDir() text.Raw {
	return text.Raw(filepath.Join(a.Home.SharedDir(a.Run.Checkout), "hold-"+string(a.Row.Tag)))
}

// Fenced calls do with a context whose processes run inside the run's fence, and notes what the fence seems to have refused them.
func (a *Attempt) Fenced(ctx context.Context, use fence.Use, do func(context.Context)) {
	use.Dir, use.Repo = a.Dir, a.Repo
	ctx, watch := a.Run.Fence.Raise(ctx, use)
	do(ctx)
	a.Note(watch.Explain()...)
}

// Command describes a shell command that runs in the attempt's directory.
func (a *Attempt) Command(line string, timeout time.Duration) executor.Command {
	return executor.Command{Line: line, Project: a.Home.Dir.Root, Dir: a.Dir, TaskID: a.Task.ID, Attempt: a.Row.Number, Ports: a.Ports, Timeout: timeout}
}
