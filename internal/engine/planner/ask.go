package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/workspace"
)

// askOnHost takes a read-only turn, in which every push is refused.
func (p *planner) askOnHost(ctx context.Context, n int, prompt string) (string, error) {
	by := p.settings.Coder()
	model, err := providers.New(by)
	if err != nil {
		return "", err
	}
	unchanged, err := p.watchTree(ctx)
	if err != nil {
		return "", err
	}
	holdDir := p.dir.Path("hold-" + string(proc.NewTag()))
	refusing := hold.Spec{Dir: text.Raw(holdDir), Workspace: text.Raw(p.dir.Root), Own: p.run.Checkout, Refuse: true}
	pinned, _ := refusing.Arm(ctx) // Where that cannot be set up pushes fail, which serves as well.
	turn := agent.Turn{
		Dir: p.dir.Root, Prompt: prompt, ReadOnly: true, Budget: p.budget(), Grace: p.settings.ExitGrace,
		Log: p.log, Activity: p.activity, Began: func(string) {},
		Env: work.Environment(p.dir.Root, p.dir.Root, 0, 1, n, task.Planner).With(pinned...), Pinned: pinned,
	}
	p.log.Prompt(transcript.Turn, n, prompt, string(by.Provider))
	fenced, watch := p.run.Fence.Raise(ctx, fence.Use{Dir: p.dir.Root, Repo: p.run.Checkout, Agent: by.Provider, ReadOnly: true})
	reply, err := model.Turn(fenced, turn)
	if err == nil && reply.Failure != nil {
		err = watch.AddTo(fmt.Errorf("the planner (%s) failed: %s", by.Provider, text.Line(reply.Failure.Message, 600)))
	}
	return reply.Message, errors.Join(err, refusing.Remove(), p.bill(ctx, reply), unchanged(context.WithoutCancel(ctx)))
}

// watchTree is for an agent that nothing makes read-only for sure. The function that
// it returns fails if the tree has changed, and keeps what that was.
func (p *planner) watchTree(ctx context.Context) (unchanged func(context.Context) error, err error) {
	if kind, err := providers.Find(p.settings.Provider); err != nil || kind.Name != agent.Command && !kind.Name.CodesOnly() || p.run.Checkout == nil {
		return func(context.Context) error { return nil }, err
	}
	baseline, err := donecheck.Take(ctx, p.dir.Root, nil)
	if err != nil {
		return nil, err
	}
	state := baseline.Scan()
	before, err := salvage.Take(ctx, salvage.Request{
		State: state, Loose: salvage.AllStashes(state), Subject: "before the planner", MaxFile: p.settings.Salvage.MaxFile,
	})
	if err == nil {
		before, err = salvage.Keep(ctx, before, repostate.NewRef())
	}
	return func(ctx context.Context) error {
		report, err := donecheck.Check(ctx, baseline.Logging(workspace.OwnOutput()...), donecheck.Options{})
		if err != nil {
			return err
		}
		if now, _ := report.Scan(); !report.Changed() && len(now.Entries) >= len(state.Entries) && len(now.Stashes) >= len(state.Stashes) {
			return nil
		}
		saved, err := salvage.Recover(ctx, before, salvage.Scope{Run: p.run.ID, Feature: p.dir.Feature(), Role: task.Planner})
		return errors.Join(fmt.Errorf("the repository changed while the planner ran, which may only read; the tree as it was is at %s", saved.Ref), err)
	}, err
}

// askInSandbox takes a turn in a clone of HEAD, from which nothing comes back.
func (p *planner) askInSandbox(ctx context.Context, n int, prompt string) (answer string, err error) {
	boxed, err := backends.Ready(ctx, p.settings, sandbox.Needs{
		Dir: p.dir, Checkout: p.run.Checkout, Kind: p.executor, Agent: p.settings.Coder(),
		Caller: sandbox.Caller{Waiting: func(why string) error {
			return p.run.Home.Record(ctx, journal.SessionWaiting, 0, journal.Detail{Message: "the planner waits: " + why})
		}},
	})
	if err != nil {
		return "", err
	}
	head, err := p.run.Checkout.Head(ctx)
	prefix, prefixErr := p.run.Checkout.Prefix(p.dir.Root)
	if err = errors.Join(err, prefixErr); err != nil || head.OID == "" {
		return "", cmp.Or(err, fault.Usage.Errorf("a sandbox needs a commit to start from; make one with: git commit --allow-empty -m Start"))
	}
	err = sandbox.WithScratch(ctx, p.dir, func(dir string) error {
		saving := work.Saving{Every: timeout, MaxFile: p.settings.Salvage.MaxFile}
		terms := wire.Terms{Prefix: text.Raw(prefix), Base: head.OID, MaxFile: saving.MaxFile}
		load := box.Load{From: p.run.Checkout, Checkout: p.run.Checkout, Base: head.OID, Snapshot: head.OID, Branch: head.Ref.Short()}
		clone := boxed.Throwaway(filepath.Join(dir, "plan"), sandbox.TaskCache, terms, load)
		result, err := clone.Work(ctx, work.Spec{
			Attempt: 1, Role: task.Planner, Brief: prompt, Verbatim: true, Budget: p.budget(), Grace: p.settings.ExitGrace, Saving: saving,
			// Its answer is judged as a plan, and not as a turn.
			So: work.Progress{Turns: n - 1, HandBacks: work.MaxHandBacks},
		}, planWatcher{p.log, p, ctx})
		answer = result.Message
		if err == nil && answer == "" {
			err = fmt.Errorf("the planner failed: %s", text.Line(result.Why, 600))
		}
		return err
	})
	return answer, err
}

// planWatcher follows a planner in a sandbox.
type planWatcher struct {
	io.Writer
	p   *planner
	ctx context.Context
}

func (w planWatcher) Activity(line string)                             { w.p.activity(line) }
func (w planWatcher) TurnEnded(reply agent.Reply) error                { return w.p.bill(w.ctx, reply) }
func (planWatcher) Began(string) error                                 { return nil }
func (planWatcher) Saved([]salvage.Snapshot) error                     { return nil }
func (planWatcher) HandingBack(task.Reason, string, work.Result) error { return nil }

func (w planWatcher) Prompting(turn int, prompt string) error {
	w.p.log.Prompt(transcript.Turn, turn, prompt, string(w.p.settings.Provider))
	return nil
}
