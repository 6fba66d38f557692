package workspace

import (
	"context"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/executor/host"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// hostDir is the part of a workspace that runs things in a directory of this machine.
type hostDir struct {
	a *attempt.Attempt
}

func (hostDir) Started(context.Context) error                 { return nil }
func (hostDir) Confined() bool                                { return false }
func (hostDir) PrePush(context.Context, *gate.Delivery) error { return nil }

func (h hostDir) Describe(ctx context.Context, p *record.Provenance) {
	p.AgentVersion, _ = providers.Version(ctx, h.a.Row.Agent, proc.Environ()) // Its absence is a warning on the provenance.
}

// Work leaves it to the caller to say which limit an agent ran into, as a sandbox does.
func (h hostDir) Work(ctx context.Context, spec work.Spec, observer work.Observer) (result work.Result, err error) {
	h.a.Fenced(ctx, fence.Use{Agent: h.a.Row.Agent.Provider, Pushes: h.a.PushesFreely()}, func(ctx context.Context) {
		result, err = host.Executor{}.Work(ctx, spec, observer)
	})
	if result.Reason == task.TimedOut {
		result.Why = ""
	}
	return result, err
}

func (h hostDir) Exec(ctx context.Context, command executor.Command, output io.Writer) (exit executor.Exit, err error) {
	h.a.Fenced(ctx, fence.Use{Pushes: command.Hold == nil, InCopy: command.Trial != nil}, func(ctx context.Context) {
		exit, err = host.Executor{}.Exec(ctx, command, output)
	})
	return exit, err
}

func (h hostDir) Pushes(context.Context) ([]gate.HeldPush, error) {
	if h.a.Hold == nil {
		return nil, nil
	}
	held, err := h.a.Hold.Pushes()
	if err != nil {
		h.a.Note(err.Error())
	}
	return held, nil
}

func (h hostDir) Salvage(ctx context.Context) (work.Reading, error) {
	return work.Read(ctx, h.a.Dir, h.a.Row.Baseline, donecheck.Options{})
}

// takeBaseline reads the tree, with carry as what earlier attempts left in it.
func (h hostDir) takeBaseline(ctx context.Context, carry *donecheck.Carry) (err error) {
	a := h.a
	var baseline *donecheck.Baseline
	if a.Repo != nil && a.Repo.Exists() {
		baseline, err = donecheck.TakeIn(ctx, a.Repo, a.Dir, carry)
	} else {
		baseline, err = donecheck.TakeWhole(ctx, a.Dir, carry)
	}
	if err != nil {
		return err
	}
	checkOutput, err := store.Read(ctx, a.Home.Store, (*store.Tx).CheckLeftovers)
	if err != nil {
		return err
	}
	a.Row.Baseline, _ = baseline.Logging(OwnOutput()...).LoggingLine(a.Run.LogLine).Excusing(checkOutput)
	h.noteExpiredCarry()
	return h.shield(ctx, baseline.Scan())
}

// OwnOutput is where belay's own output goes, which may be a file in the tree.
func OwnOutput() (files []fs.FileInfo) {
	for _, f := range []*os.File{os.Stdout, os.Stderr} {
		// A closed one is no file.
		if info, err := f.Stat(); err == nil {
			files = append(files, info)
		}
	}
	return files
}

// noteExpiredCarry tells of leftovers that are no longer blamed on the task.
func (h hostDir) noteExpiredCarry() {
	carried := h.a.Carried()
	paths := slices.DeleteFunc(h.a.Task.Work.Paths(), func(path text.Raw) bool {
		_, dirty := h.a.Row.Baseline.Scan().Find(path)
		return !dirty || carried[path]
	})
	if len(paths) > 0 {
		h.a.Note("the carry has expired, so what an earlier attempt left uncommitted now counts as yours: " + text.Names(paths))
	}
}

// shield protects the user's ignored files from the attempt. A new task is also kept from those that an earlier one uncovered.
func (h hostDir) shield(ctx context.Context, state *scan.State) error {
	if len(state.Uncovered) > 0 && !h.a.Task.Work.Open {
		if err := state.IgnoreUncovered(ctx); err != nil {
			return err
		}
		h.a.Notef("belay has listed your %s in git's info/exclude, since an earlier task took the ignore rule away", text.Names(state.Uncovered))
	}
	return state.Shield(ctx)
}

// narrowShield keeps protecting only those of the user's ignored files that the attempt has uncovered. read gives the tree as it is now.
func (h hostDir) narrowShield(ctx context.Context, read func(context.Context, *git.Repo) (*scan.State, error)) {
	a := h.a
	if a.Result.Report == nil || a.Repo == nil || !a.Repo.Exists() {
		return
	}
	state, err := read(ctx, a.Repo)
	if err == nil {
		err = state.NarrowShield(ctx)
	}
	if err != nil {
		a.Notef("the files that git ignored as the task began stay out of snapshots, even if you stop ignoring them: %v", err)
	}
}
