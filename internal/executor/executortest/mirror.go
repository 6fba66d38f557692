package executortest

import (
	"context"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
)

// Needs are those of a sandbox for the project.
func (p *Project) Needs(kind task.Executor, commands ...string) sandbox.Needs {
	return sandbox.Needs{Dir: statedir.Dir{Root: p.Root.Dir}, Checkout: p.Checkout, Kind: kind, Agent: p.Agent, Commands: commands}
}

// Mirror opens the executor as a run does.
func (p *Project) Mirror(s *sandbox.Sandbox) (*sandbox.Mirror, error) {
	p.t.Cleanup(func() { must(p.t, (&box.Box{Dir: sandbox.BoxOf(p.Tree.Dir)}).Discard(context.Background())) })
	return s.Mirror(sandbox.Reflection{
		Worktree: p.Worktree, Branch: Branch, Targets: []string{"main"}, Saving: p.Saving,
		Terms:  wire.Terms{Base: p.Base, MaxFile: p.Saving.MaxFile},
		Extras: func() ([]git.Ref, []git.OID) { return nil, nil },
		Remote: func() git.OID { return "" },
		Note:   func(notes ...string) { p.t.Log("note:", notes) },
		Door: func() salvage.Door {
			return salvage.Door{
				Request: salvage.Request{Subject: "test", MaxFile: p.Saving.MaxFile}, Scope: salvage.Scope{Run: 1, Task: 7},
				Trash: salvage.NewTrash(s.Dir.TrashDir()), Record: func(salvage.Snapshot, []salvage.Gap) error { return nil },
			}
		},
	})
}
