// Package settings changes, exports and imports a project's settings.
package settings

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/store"
)

// Handler runs this package's commands on one project, for one actor.
type Handler struct{ app.Base }

// Configure checks and saves settings. A run picks them up at its next task.
func (h Handler) Configure(ctx context.Context, changes []config.Change) (*config.Config, error) {
	settings, err := h.ConfigForChange(ctx)
	if err != nil {
		return nil, err
	}
	if err := h.Seen.Check("a setting", app.SettingsVersion(settings)); err != nil {
		return nil, err
	}
	if err := h.Home.Configure(ctx, changes); err != nil {
		return nil, err
	}
	return h.Home.Config(ctx)
}

// Commands lists the shell commands in the project's settings and in those of its tasks, and the start of each earlier one.
func (h Handler) Commands(ctx context.Context) ([]string, error) {
	settings, err := h.Home.Config(ctx)
	if err != nil {
		return nil, err
	}
	commands := settings.Commands()
	changes, err := store.Read(ctx, h.Home.Store, (*store.Tx).SettingChanges)
	if err != nil {
		return nil, err
	}
	for _, change := range changes {
		if name, value, _ := change.Setting(); config.Name(name).HoldsCommand() {
			commands = append(commands, value)
		}
	}
	own, err := store.Read(ctx, h.Home.Store, (*store.Tx).OwnSettings)
	for _, values := range own {
		for name, value := range values {
			if config.Name(name).HoldsCommand() {
				commands = append(commands, value)
			}
		}
	}
	return commands, err
}

// ConfigureGate saves the review gate's settings. Naming a command chooses the
// command provider, and a new provider does not inherit the old one's model.
func (h Handler) ConfigureGate(ctx context.Context, values map[config.Name]string) (*config.Config, error) {
	settings, err := h.Home.Config(ctx)
	if err != nil || len(values) == 0 {
		return settings, err
	}
	values = maps.Clone(values)
	if _, named := values[config.ReviewProvider]; !named && values[config.ReviewCommand] != "" {
		values[config.ReviewProvider] = string(agent.Command)
	}
	before := settings.Reviewer().Provider
	changes, err := config.Parse(values)
	if err == nil {
		err = settings.With(changes...)
	}
	if err != nil {
		return nil, err
	}
	after := settings.Reviewer()
	reads := settings.Review.Everyone()[0].Name == ""
	if err := providers.CheckReviewer(after.Provider); err != nil && (settings.Review.Enabled && reads || values[config.ReviewProvider] != "") {
		return nil, err
	}
	_, named := values[config.ReviewModel]
	switch {
	case values[config.ReviewCommand] != "" && after.Provider != agent.Command:
		return nil, fault.Usage.Errorf("a reviewer's command goes with the command provider, not with %s; leave one of them out", after.Provider)
	case after.Provider == agent.Command && after.Command == "" && values[config.ReviewEnabled] != "false":
		return nil, fault.Usage.Errorf("a command reviewer needs its command; add: --command CMD")
	case after.Provider != before && !named:
		values[config.ReviewModel] = ""
	}
	if changes, err = config.Parse(values); err != nil {
		return nil, err
	}
	return h.Configure(ctx, changes)
}

// SetOptions changes what done means. Pushed turns committed on too, and is remembered while that is off.
func (h Handler) SetOptions(ctx context.Context, committed, pushed *bool) (*config.Config, error) {
	values := map[config.Name]string{}
	if pushed != nil {
		values[config.DonePushed] = strconv.FormatBool(*pushed)
		if *pushed {
			values[config.DoneCommitted] = "true"
		}
	}
	if committed != nil {
		values[config.DoneCommitted] = strconv.FormatBool(*committed)
	}
	changes, err := config.Parse(values)
	if err != nil {
		return nil, err
	}
	return h.Configure(ctx, changes)
}

// AddReviewer adds one who must approve too, and turns the gate on.
func (h Handler) AddReviewer(ctx context.Context, reviewer config.Reviewer) (*config.Config, error) {
	settings, err := h.Home.Config(ctx)
	if err != nil {
		return nil, err
	}
	if reviewer.Command == "" && reviewer.Provider == "" && settings.Provider.HasCommand() {
		return nil, fault.Usage.Errorf("the project's own command would review its work; name a reviewer with: --provider P (or --command CMD)")
	}
	return h.setReviewers(ctx, append(settings.Review.Reviewers, reviewer), map[config.Name]string{config.ReviewEnabled: "true"})
}

// RemoveReviewer takes an added reviewer away. The gate stays as it is.
func (h Handler) RemoveReviewer(ctx context.Context, name string) (*config.Config, error) {
	settings, err := h.Home.Config(ctx)
	if err != nil {
		return nil, err
	}
	all := settings.Review.Reviewers
	i := slices.IndexFunc(all, func(r config.Reviewer) bool { return strings.EqualFold(r.Name, name) })
	if i < 0 {
		return nil, fault.NotFound.Errorf("there is no reviewer %q; see them with: belay review gate", name)
	}
	return h.setReviewers(ctx, slices.Delete(all, i, i+1), map[config.Name]string{})
}

func (h Handler) setReviewers(ctx context.Context, reviewers []config.Reviewer, values map[config.Name]string) (_ *config.Config, err error) {
	if values[config.ReviewReviewers], err = config.SpellReviewers(reviewers); err != nil {
		return nil, err
	}
	changes, err := config.Parse(values)
	if err != nil {
		return nil, err
	}
	return h.Configure(ctx, changes)
}
