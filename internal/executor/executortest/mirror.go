package executortest

import (
	"context"

	"github.com/belay-run/belay/internal/executor/box"
	"github.com/belay-run/belay/internal/executor/isolated"
	"github.com/belay-run/belay/internal/executor/wire"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
)

// Needs are those of a sandbox for the project.
func (p *Project) Needs(kind task.Executor, commands ...string) isolated.Needs {
	return isolated.Needs{Dir: statedir.Dir{Root: p.Root.Dir}, Checkout: p.Checkout, Kind: kind, Agent: p.Agent, Commands: commands}
}

// Mirror opens the executor as a run does.
func (p *Project) Mirror(s *isolated.Sandbox) (*isolated.Mirror, error) {
	p.t.Cleanup(func() { must(p.t, (&box.Box{Dir: isolated.BoxOf(p.Tree.Dir)}).Discard(context.Background())) })
	return s.Mirror(isolated.Reflection{
		Worktree: p.Worktree, Branch: Branch, Targets: []string{"main"}, Saving: p.Saving,
		Terms:  wire.Terms{Base: p.Base, MaxFile: p.Saving.MaxFile},
		Extras: func() ([]git.Ref, []git.OID) { return nil, nil },
		Remote: func() git.OID { return "" },
		Note:   func(notes ...string) { p.t.Log("note:", notes) },
		Door: func() salvage.Door {
			return salvage.Door{
				Request: salvage.Request{Subject: "test", MaxFile: p.Saving.MaxFile}, Scope: salvage.Scope{Run: 1, Task: 7},
				Attic: salvage.NewAttic(s.Dir.Attics()), Record: func(salvage.Snapshot, []salvage.Gap) error { return nil },
			}
		},
	})
}
