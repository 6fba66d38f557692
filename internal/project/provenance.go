package project

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/reproduce"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Traced is a task's provenance, with what is missing from it.
type Traced struct {
	TaskID task.ID `json:"task_id"`
	record.Provenance
	Prompts []record.Prompt `json:"prompts"`
	// Reproducible says that the task is done, and has a base and a result.
	Reproducible bool     `json:"reproducible"`
	Warnings     []string `json:"warnings"`

	task *record.Task
}

// Provenance returns what a task's result came from.
func (p *Project) Provenance(ctx context.Context, id task.ID) (*Traced, error) {
	return store.Read(ctx, p.home.Store, func(tx *store.Tx) (traced *Traced, err error) {
		traced = &Traced{TaskID: id, Prompts: []record.Prompt{}}
		if traced.task, err = tx.Task(id); err != nil {
			return nil, err
		}
		stored, err := tx.Provenance(id)
		if stored != nil {
			traced.Provenance = *stored
		}
		if err == nil && traced.Attempt > 0 {
			traced.Prompts, err = tx.Prompts(id, traced.Attempt)
		}
		traced.Uncommitted, traced.Helps = append([]text.Raw{}, traced.Uncommitted...), append([]record.Help{}, traced.Helps...)
		traced.Reproducible = traced.task.Status == task.Done && traced.BaseSource != "" && traced.Result != ""
		traced.Warnings = traced.warnings()
		return traced, err
	})
}

// prompt is the coder's first, or "".
func (t *Traced) prompt() string {
	if i := slices.IndexFunc(t.Prompts, func(p record.Prompt) bool { return p.Role == task.Coder }); i >= 0 {
		return t.Prompts[i].Text
	}
	return ""
}

func (t *Traced) warnings() []string {
	warnings := []string{}
	warn := func(so bool, warning string) {
		if so {
			warnings = append(warnings, warning)
		}
	}
	ran, hasModel := t.Attempt > 0, t.Provider != "" && t.Provider != agent.Command
	drivesCLI := hasModel && !t.Provider.HasCommand() && providers.UsesProgram(t.Provider)
	warn(t.BaseSource == "", "no base is on record")
	warn(t.BaseSource == record.FirstParent, "the base is only the commit's first parent, so no verdict is better than INCONCLUSIVE")
	warn(t.Result == "", "no result is on record")
	warn(!ran, "no agent, executor or starting snapshot is on record: a reproduction uses the project's agent and the base as it was committed")
	warn(t.prompt() == "", "no prompt is on record: a reproduction writes one from the task as it is now")
	warn(hasModel && t.Model == "", "no model is on record: a reproduction uses the agent's default, which may have changed")
	warn(drivesCLI && t.AgentVersion == "", "the agent's version is not on record")
	warn(t.Floating(), reproduce.FloatingTag(t.Image))
	for _, help := range t.Helps {
		warn(true, help.Warning())
	}
	return warnings
}

// MarkDone records that a task was done elsewhere: with commit, by that commit.
// It approves nothing, so belay will publish none of it.
func (p *Project) MarkDone(ctx context.Context, id task.ID, commit string) (*record.Task, error) {
	was, err := p.Provenance(ctx, id)
	if err != nil {
		return nil, err
	}
	// Without a commit nothing says what the result is. How the attempts began stays on record.
	origin, message := &was.Provenance, "done, as a person says"
	origin.Result, origin.Commit, origin.Uncommitted = "", "", nil
	var repo *git.Repo
	if commit != "" {
		if repo, err = p.checkout(ctx); err == nil {
			origin, err = originOf(ctx, repo, commit)
		}
		if err != nil {
			return nil, err
		}
		message += ", in " + origin.Commit.Short()
	}
	return p.changeTask(ctx, id, journal.TaskDone, message, func(t *record.Task) error {
		if t.Status == task.Done && commit == "" {
			return fault.Refused.Errorf("task %d is done already", id)
		} else if was.Reproducible && was.Attempt > 0 {
			return fault.Refused.Errorf("task %d is done already, and its own result is on record; see: belay task provenance %d", id, id)
		}
		t.Accept()
		if t.Diagnosis = ""; commit == "" {
			return nil
		}
		commits, err := repo.Commits(ctx, git.Between(origin.Base, origin.Commit))
		t.Work.Base, t.Work.Head, t.Work.Commits = origin.Base, origin.Commit, len(commits)
		t.Work.ClearLeft()
		// What an attempt was approved for, or merged, is not this commit.
		t.Place.Approved, t.Place.Merge = "", nil
		defer crash.At(crash.ResultKept)
		if err != nil {
			return err
		}
		return repo.CreateRef(ctx, salvage.Results+git.Ref(fmt.Sprintf("task-%d/elsewhere-%s", id, origin.Commit.Short())), origin.Commit)
	}, func(tx *store.Tx, t *record.Task) error {
		if err := tx.SetProvenance(id, origin); err != nil {
			return err
		}
		if err := tx.Supersede(id, "the task was marked done; its work stays saved"); err != nil {
			return err
		}
		return p.home.WriteCarry(t)
	})
}

// originOf finds the base of work that belay did not see being done.
func originOf(ctx context.Context, repo *git.Repo, name string) (*record.Provenance, error) {
	commit, err := repo.Resolve(ctx, name)
	if err != nil || commit == "" {
		return nil, errors.Join(err, fault.Usage.Errorf("%q names no commit here; fetch it, or see the commits with: git log --all", name))
	}
	head, err := repo.Head(ctx)
	if err != nil {
		return nil, err
	}
	origin := &record.Provenance{Result: commit, Commit: commit, BaseSource: record.ForkPoint, Branch: head.Ref.Short(), Committed: true}
	if origin.Base, err = repo.MergeBase(ctx, head.OID, commit); err == nil && (origin.Base == commit || origin.Base == "") {
		origin.BaseSource = record.FirstParent
		origin.Base, err = repo.Resolve(ctx, string(commit)+"^")
	}
	origin.Start = origin.Base
	return origin, err
}
