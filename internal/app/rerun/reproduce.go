package rerun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/reproduce"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
)

// MaxRuns is the most reproductions of one task that one command makes.
const MaxRuns = 100

// Again says how a task is reproduced.
type Again struct {
	// Agent has what is to differ from the original's.
	Agent agent.Config
	// Executor is Host for the usual isolating one.
	Executor          task.Executor
	Runs              int
	Timeout           time.Duration
	SkipTests, NoSave bool
	Progress          func(id task.ID, step string)
}

// Reproduced is the worst of a task's reproductions, and how often each verdict came.
type Reproduced struct {
	record.Reproduction
	Counts map[record.Likeness]int `json:"counts"`
	// Runs has them all, where there are several.
	Runs []record.Reproduction `json:"runs,omitempty"`
}

// Worse reports whether a verdict is worse than another.
func Worse(verdict, than record.Likeness) bool {
	return slices.Index(record.Likenesses(), verdict) > slices.Index(record.Likenesses(), than)
}

// DoneTasks lists the tasks that can be asked to reproduce.
func (h Handler) DoneTasks(ctx context.Context) ([]*record.Task, error) {
	return store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]*record.Task, error) { return tx.TasksWith(task.Done) })
}

// Reproductions lists a task's stored verdicts, oldest first.
func (h Handler) Reproductions(ctx context.Context, id task.ID) ([]record.Reproduction, error) {
	all, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]record.Reproduction, error) { return tx.Reproductions(id) })
	if err == nil && len(all) == 0 {
		_, err = h.Home.Task(ctx, id)
	}
	return all, err
}

// Reproduce runs a done task again in a sandbox, and compares.
func (h Handler) Reproduce(ctx context.Context, id task.ID, again Again) (*Reproduced, error) {
	job, err := h.jobFor(ctx, id, again)
	if err != nil {
		return nil, err
	}
	all := &Reproduced{Counts: map[record.Likeness]int{}}
	for _, verdict := range record.Likenesses() {
		all.Counts[verdict] = 0
	}
	for n := 1; n <= again.Runs; n++ {
		job.Progress = func(step string) {
			if again.Runs > 1 {
				step = fmt.Sprintf("run %d of %d: %s", n, again.Runs, step)
			}
			again.Progress(id, job.Masker.Mask(step))
		}
		one, err := h.reproduceOnce(ctx, job, again.NoSave)
		if err != nil {
			return nil, err
		}
		all.Counts[one.Verdict]++
		if Worse(one.Verdict, all.Verdict) {
			all.Reproduction = one
		}
		if again.Runs > 1 {
			all.Runs = append(all.Runs, one)
		}
	}
	return all, nil
}

func (h Handler) reproduceOnce(ctx context.Context, job reproduce.Job, noSave bool) (record.Reproduction, error) {
	path := h.Home.Dir.Reproduction(job.Task.ID, time.Now())
	log, err := transcript.Create(path, job.Masker)
	if err != nil {
		return record.Reproduction{}, err
	}
	job.Log = log
	one, err := reproduce.Run(ctx, job)
	one.Transcript = path
	err = errors.Join(err, log.Close())
	// What was spent is billed, however it ended.
	crash.At(crash.ReproductionEnded)
	return one, errors.Join(err, h.Home.Update(ctx, func(tx *store.Tx) error {
		billErr := bill(tx, store.Spend{TaskID: one.TaskID, Role: task.Reproducer, Provider: one.Provider, Model: one.Model, Usage: one.Usage})
		if err != nil || noSave {
			return billErr
		}
		return errors.Join(billErr, tx.AddReproduction(&one))
	}))
}

func bill(tx *store.Tx, spend store.Spend) error {
	if spend.Usage == (agent.Usage{}) {
		return nil
	}
	return tx.Bill(0, spend)
}

func (h Handler) jobFor(ctx context.Context, id task.ID, again Again) (job reproduce.Job, err error) {
	if again.Runs < 1 || again.Runs > MaxRuns || again.Timeout <= 0 {
		return job, fault.Usage.Errorf("--runs must be from 1 to %d, and --timeout above 0", MaxRuns)
	}
	traced, settings, err := h.recall(ctx, id)
	if err != nil {
		return job, err
	}
	if t := traced.task; t.Status != task.Done {
		return job, fault.Usage.Errorf("task %d is %s, and only a done task has a result to reproduce; see it with: belay task show %[1]d", id, t.Outcome())
	}
	job = reproduce.Job{
		Dir: h.Home.Dir, Settings: settings, Task: traced.task, Origin: traced.Provenance, Warnings: traced.Warnings,
		Kind: again.Executor, SkipTests: again.SkipTests, Timeout: again.Timeout, Masker: settings.Masker(),
	}
	if backends.IsRemote(traced.Executor) && backends.HasRemote(settings) {
		job.Kind = cmp.Or(job.Kind, traced.Executor)
	} else if backends.IsRemote(settings.Executor.Kind) {
		job.Kind = cmp.Or(job.Kind, settings.Executor.Kind)
	}
	if traced.Attempt == 0 {
		job.Origin.Config = settings.Coder().Portable()
	}
	if job.Agent, err = chooseAgain(settings, job.Origin.Config, again.Agent, agent.Names()); err != nil {
		return job, err
	}
	commandChanged := settings.Provider == agent.Command && job.Agent.Provider == agent.Command && settings.Command != job.Agent.Command
	if commandChanged && again.Agent.Command == "" && !slices.Contains(traced.Helps, record.Person) {
		job.Warnings = append(job.Warnings, "the project's command has changed since, and the original's is used; to try another, add: --command CMD")
	}
	// A file that cannot be read is the user's to correct, and no verdict.
	if _, err := policy.LoadOr(h.Home.Dir.Sandbox(), settings.Team.Sandbox); err != nil {
		return job, err
	} else if err := settings.Team.Ready(); err != nil {
		return job, err
	}
	if job.Prompt, err = promptOf(traced, settings); err == nil {
		job.Checkout, err = h.Home.Dir.Repo(ctx)
	}
	return job, err
}

// recall reads what reproduce and replay start from. Both spend the user's money, so no task may call them.
func (h Handler) recall(ctx context.Context, id task.ID) (*Traced, *config.Config, error) {
	settings, err := h.ConfigForChange(ctx)
	if err != nil {
		return nil, nil, err
	}
	traced, err := h.Provenance(ctx, id)
	return traced, settings, err
}

func promptOf(traced *Traced, settings *config.Config) (string, error) {
	if prompt := traced.prompt(); prompt != "" {
		return prompt, nil
	}
	t := traced.task
	return work.Brief{
		Goal: settings.Goal, Instructions: settings.Instructions, Check: settings.Check, Rules: work.Rules{Committed: true},
		Task: &record.Task{ID: t.ID, Title: t.Title, Description: t.Description, Messages: t.Messages},
	}.Prompt()
}

// chooseAgain returns the original's agent with the changes that were asked for. Another provider inherits nothing.
func chooseAgain(settings *config.Config, original, asked agent.Config, allowed []string) (agent.Config, error) {
	if asked.Command != "" {
		asked.Provider = cmp.Or(asked.Provider, agent.Command)
	}
	chosen := original
	if asked.Provider != "" && asked.Provider != original.Provider {
		chosen = agent.Config{Provider: asked.Provider}
	}
	chosen.Model = cmp.Or(asked.Model, chosen.Model)
	if chosen.Provider.HasCommand() {
		chosen.Command = cmp.Or(asked.Command, chosen.Command, settings.Command)
	}
	_, err := config.Parse(map[config.Name]string{config.Model: asked.Model})
	switch {
	case err != nil:
	case !slices.Contains(allowed, string(chosen.Provider)):
		err = fault.Usage.Errorf("the provider %q cannot do this; name one of these with --provider: %s", chosen.Provider, strings.Join(allowed, ", "))
	case asked.Command != "" && !chosen.Provider.HasCommand():
		err = fault.Usage.Errorf("--command goes with the command provider, not with %s; leave one of them out", chosen.Provider)
	case chosen.Provider.HasCommand() && chosen.Command == "":
		err = fault.Usage.Errorf("the %s provider needs its command; add: --command CMD", chosen.Provider)
	case chosen.Provider == agent.Command && asked.Model != "":
		err = fault.Usage.Errorf("the command provider has no model; add --provider, or try another program with: --command CMD")
	}
	return settings.Agent(chosen), err
}

// Reproduction returns one stored verdict.
func (h Handler) Reproduction(ctx context.Context, id int) (record.Reproduction, error) {
	r, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) (record.Reproduction, error) { return tx.Reproduction(id) })
	if err == nil && r.ID == 0 {
		err = fault.NotFound.Errorf("there is no reproduction %d", id)
	}
	return r, err
}

// TrySandbox starts an empty sandbox of the kind that a reproduction gets. It works after Close too.
func (h Handler) TrySandbox(ctx context.Context) error {
	repo, err := h.Home.Dir.Repo(ctx)
	// A project with a remote backend may reproduce there.
	if err == nil && !backends.HasRemoteAt(h.Home.Dir.Root) {
		_, err = sandbox.Ready(ctx, sandbox.Needs{Dir: h.Home.Dir, Checkout: repo})
	}
	return err
}
