// Package planner has the project's agent split a goal into tasks. The agent may only read.
package planner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/plan"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/tasklist"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
)

// timeout bounds the making of a plan.
const timeout = 30 * time.Minute

// planner is the making of one plan.
type planner struct {
	run      *attempt.Run
	dir      statedir.Dir
	settings *config.Config
	executor task.Executor
	log      *transcript.File
	masker   transcript.Masker
	started  time.Time
}

// Plan returns the tasks for the goal in settings, and stores none of them. run has no id outside belay run.
func Plan(ctx context.Context, run *attempt.Run, settings *config.Config, executor task.Executor) ([]tasklist.Draft, error) {
	existing, err := store.Read(ctx, run.Home.Store, (*store.Tx).Tasks)
	if err != nil {
		return nil, err
	}
	p := &planner{run: run, dir: run.Home.Dir, settings: settings, executor: executor, masker: settings.Masker(), started: time.Now()}
	path := p.dir.Log("plan", p.started)
	if p.log, err = transcript.Create(path, p.masker); err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("there was no plan within %s", timeout))
	defer cancel()
	ask := p.askOnHost
	if executor != task.Host {
		ask = p.askInSandbox
	}
	p.activity("")
	brief := plan.Brief{Goal: settings.Goal, Instructions: settings.Instructions, Check: settings.Check, Existing: existing}
	drafts, err := plan.Make(limited, brief, ask)
	run.Show(attempt.Progress{})
	err = errors.Join(err, p.log.Close())
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil && fault.KindOf(err) != fault.Usage {
		return nil, p.failed(err, path)
	}
	for i, d := range drafts {
		drafts[i].Title, drafts[i].Description = p.masker.Mask(d.Title), p.masker.Mask(d.Description)
	}
	return drafts, err
}

// failed points to the transcript. The remedy names the goal, unless that is the project's already.
func (p *planner) failed(cause error, transcript string) error {
	again := "belay plan"
	if p.run.ID == 0 {
		again += " " + text.ShellWord(p.masker.Mask(p.settings.Goal))
	}
	return fmt.Errorf("no task was added: %s\nsee %s, then try again with: %s", p.masker.Mask(cause.Error()), text.Path(transcript), again)
}

func (p *planner) activity(line string) {
	p.run.Show(attempt.Progress{Title: "The plan", Phase: task.Working, Since: p.started, Action: p.masker.Mask(line)})
}

func (p *planner) bill(ctx context.Context, reply agent.Reply) error {
	return p.run.Home.Update(ctx, p.run.Bill(0, task.Planner, p.settings.Coder(), reply))
}

func (p *planner) budget() agent.Budget {
	budget, left := p.run.Budget.Left()
	if !left {
		return agent.Budget{USD: 0.0001, Tokens: 1} // Zero would be no bound.
	}
	return budget
}
