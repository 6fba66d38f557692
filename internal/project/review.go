package project

import (
	"context"
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/run"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const (
	maxReason = 10_000
	// maxUnpushed bounds the search for rejected commits on a branch without a remote.
	maxUnpushed = 10_000
)

// ConfigureGate saves the review gate's settings. Naming a command chooses the
// command provider, and a new provider does not inherit the old one's model.
func (p *Project) ConfigureGate(ctx context.Context, values map[config.Name]string) (*config.Config, error) {
	settings, err := p.Config(ctx)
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
	if err := providers.CheckReviewer(after.Provider); err != nil && (settings.Review.Enabled || values[config.ReviewProvider] != "") {
		return nil, err
	}
	switch _, named := values[config.ReviewModel]; {
	case values[config.ReviewCommand] != "" && after.Provider != agent.Command:
		return nil, fault.Usage.Errorf("--command goes with the command provider, not with %s; leave one of them out", after.Provider)
	case after.Provider == agent.Command && after.Command == "" && values[config.ReviewEnabled] != "false":
		return nil, fault.Usage.Errorf("a command reviewer needs its command; add: --command CMD")
	case after.Provider != before && !named:
		values[config.ReviewModel] = ""
	}
	if changes, err = config.Parse(values); err != nil {
		return nil, err
	}
	return p.Configure(ctx, changes)
}

// RetryReview repeats the review or the delivery of a task that the gate
// stopped. The task's agent is not called.
func (p *Project) RetryReview(ctx context.Context, id task.ID, observer run.Observer) (*Summary, error) {
	opts := run.Defaults()
	opts.Only, opts.Reopen = id, true
	return p.Run(ctx, opts, observer)
}

// Approve overrules the review of a task, on the record, and delivers what that covered.
func (p *Project) Approve(ctx context.Context, id task.ID, by access.Actor, reason string, observer run.Observer) (*Summary, error) {
	if reason = strings.TrimSpace(reason); reason == "" || len(reason) > maxReason || !utf8.ValidString(reason) {
		return nil, fault.Usage.Errorf("an approval needs a reason, in at most %d bytes of text; add: --reason TEXT", maxReason)
	}
	opts := run.Defaults()
	opts.Only, opts.Reopen, opts.Overrule = id, true, &gate.Overrule{By: text.Line(string(by), 200), Reason: reason}
	return p.Run(ctx, opts, observer)
}
