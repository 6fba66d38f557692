package runs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// maxShortTitle is how much of a prompt names its task.
const maxShortTitle = 80

// OneOff is what belay do and belay wrap ask for one task. None of it is saved as a setting of the project.
type OneOff struct {
	Values map[config.Name]string
	// Changes are more values.
	Changes []config.Change
	Review  bool
	// Allowed are the guards that only flag the task.
	Allowed []task.Guard
	// RunFlags are the flags that were given and that hold for a whole run, so that one which is going cannot honour them.
	RunFlags []string
}

// own returns the task's own settings, given those that it has. session is nil for
// belay do, and otherwise has the provider that the command is, if any.
func (h Handler) own(ctx context.Context, asked OneOff, has map[string]string, session *agent.Provider) (map[string]string, error) {
	settings, err := h.BeginChange(ctx)
	if err != nil {
		return nil, err
	}
	saved := *settings
	changes, err := config.Parse(asked.Values)
	if err = errors.Join(err, settings.WithOwn(has)); err != nil {
		return nil, err
	}
	if session == nil {
		changes, err = new(app.AgentChoice).Choose(settings, changes, nil)
	} else {
		err = settings.With(changes...)
	}
	if err != nil {
		return nil, err
	}
	own := map[string]string{}
	if !saved.Committed {
		own[string(config.DoneCommitted)], own[string(config.DonePushed)] = "true", "false"
	}
	maps.Copy(own, has)
	for _, change := range slices.Concat(changes, asked.Changes) {
		own[string(change.Key.Name)] = change.Value
	}
	coder := cmp.Or(agent.Provider(own[string(config.Provider)]), saved.Provider)
	if coder != saved.Provider && saved.Provider != "" {
		// The project's model, effort and command are for another agent, so unset them. That agent may still review.
		for _, name := range []config.Name{config.Model, config.Effort, config.Command} {
			own[string(name)] += ""
		}
		if saved.Review.Enabled && saved.Review.Provider == "" && saved.Review.Everyone()[0].Name == "" {
			by := saved.Reviewer()
			own[string(config.ReviewProvider)] = string(by.Provider)
			own[string(config.ReviewModel)], own[string(config.ReviewCommand)] = by.Model, by.Command
		}
	}
	if !asked.Review || settings.Review.Enabled {
		return own, nil
	}
	// The mode of a gate that is off is not what the flag asks for.
	if saved.Review.Mode == task.Advisory {
		own[string(config.ReviewMode)] = ""
	}
	own[string(config.ReviewEnabled)] = "true"
	if saved.Review.Provider != "" || saved.Review.Model != "" || len(saved.Review.Reviewers) > 0 && saved.Review.Everyone()[0].Name != "" {
		return own, nil
	}
	author := coder
	if session != nil {
		author = *session
	}
	reviewer, err := secondOpinion(author, coder)
	own[string(config.ReviewProvider)] = string(reviewer)
	return own, err
}

// secondOpinion picks a reviewer: another vendor's CLI than the author's, else the author, else the project's agent.
func secondOpinion(author, projects agent.Provider) (agent.Provider, error) {
	var choices []agent.Provider
	for _, kind := range providers.Installed() {
		if kind.Name != author {
			choices = append(choices, kind.Name)
		}
	}
	for _, choice := range append(choices, author, projects) {
		// A script that codes would be handed the review as another task.
		if choice != agent.Command && slices.Contains(agent.Reviewers(), string(choice)) {
			return choice, nil
		}
	}
	return "", fault.Usage.Errorf("--review finds no reviewer; install claude or codex, or name one with: belay review gate --provider P (or --command CMD)")
}

// Do adds one task and runs it, or has the run that is going do so. A task that could not start is not kept.
func (h Handler) Do(ctx context.Context, prompt string, asked OneOff, opts engine.Options, observer Follower) (*report.Summary, error) {
	prompt = strings.TrimSpace(prompt)
	first, _, _ := strings.Cut(prompt, "\n")
	t := &record.Task{Title: text.Line(strings.TrimLeft(first, "# "), maxShortTitle), Priority: record.DefaultPriority, Own: record.Own{OneOff: true, Allowed: asked.Allowed}}
	if t.Title != prompt {
		t.Title, t.Description = cmp.Or(t.Title, text.Line(prompt, maxShortTitle)), prompt
	}
	var err error
	if t.Settings, err = h.own(ctx, asked, nil, nil); err != nil {
		return nil, err
	}
	live, err := h.host(ctx, asked)
	if err != nil {
		return nil, err
	}
	t.Beside, opts.OneOff = live.ID, true
	return h.runNew(ctx, t, func(id task.ID) (*report.Summary, error) {
		opts.Only = id
		if live.ID != 0 {
			if summary, err := h.followBeside(ctx, id, live.ID, observer); summary != nil || err != nil {
				return summary, err
			}
		}
		return h.Run(ctx, opts, observer)
	})
}

// add stores a new task. Unless that is for the run that is going, there must be none, which would take it without this command's flags.
func (h Handler) add(ctx context.Context, t *record.Task) error {
	if err := t.Validate(); err != nil {
		return err
	}
	add := func(tx *store.Tx) error { return tx.AddTask(t) }
	if t.Beside != 0 {
		return h.Home.Update(ctx, add)
	}
	lock, err := h.Home.Dir.LockRun(ctx)
	if err != nil {
		return err
	}
	return errors.Join(h.Home.Update(ctx, add), lock.Unlock())
}

func (h Handler) runNew(ctx context.Context, t *record.Task, start func(task.ID) (*report.Summary, error)) (*report.Summary, error) {
	if err := h.add(ctx, t); err != nil {
		return nil, err
	}
	summary, err := start(t.ID)
	if now, readErr := h.Home.Task(ctx, t.ID); readErr != nil || now.Attempts > 0 || summary != nil && t.Wraps == nil {
		return summary, errors.Join(err, readErr)
	}
	_, removeErr := h.Tasks.Remove(context.WithoutCancel(ctx), t.ID)
	if summary != nil {
		summary.Tasks = nil
	}
	return summary, errors.Join(err, removeErr)
}
