package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/app/runs"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// fact is one part of a run's header.
type fact struct{ name, value string }

// header prints two lines: who works and how, and what the work must pass. A line follows for each term that differs from the last run's.
func (w *watcher) header(opts engine.Options, settings *config.Config, fenced fence.State, repository bool) {
	enforced, mode := inMode(opts, settings)
	agents, promised := agentTerms(settings), promisedTerms(enforced, fenced, repository)
	if opts.Isolation == task.SharedTree && opts.Jobs > 1 && enforced.Committed && repository {
		promised[0].value = warn("when the agent says so") + "; for a task that overlaps with none, " + promised[0].value
	}
	if opts.Session != nil {
		w.out.terms(promised[1:])
		return
	}
	w.out.terms(slices.Concat(agents, []fact{{"Mode", cmp.Or(w.mode, mode)}, {"Limits", limitsOf(opts)}, {"Began", opts.LogLine}}))
	w.out.terms(promised)
	if w.remember == nil {
		return
	}
	now := runs.Terms{}
	for _, t := range slices.Concat(agents, promised) {
		now[t.name] = settings.Masker().Mask(ansi.Strip(t.value))
	}
	before, err := w.remember(now)
	if err != nil {
		w.out.warnings("belay cannot tell what has changed since the last run: " + err.Error())
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if before[name] != now[name] {
			w.out.line("%s %s: %s, and was: %s", warn("Changed since the last run:"), name, cmp.Or(now[name], "none"), text.Safe(cmp.Or(before[name], "none")))
		}
	}
}

func (p *printer) terms(terms []fact) {
	var parts []string
	for _, t := range terms {
		if t.value != "" {
			parts = append(parts, faint(t.name+":")+" "+t.value)
		}
	}
	p.verbatim(strings.Join(parts, faint(" · ")))
}

// agentTerms names the run's agents, and who pays for each.
func agentTerms(settings *config.Config) []fact {
	terms := []fact{{name: "Agent"}, {name: "Fallback"}}
	for i, coder := range settings.Coders() {
		terms[i].value = agentName(coder.Coder())
		if payer := providers.PayerOf(coder.Coder(), proc.Environ()).Name; payer != "" {
			terms[i].value += ", paid by " + text.Safe(payer)
		}
	}
	return terms
}

// promisedTerms is [promises] in short.
func promisedTerms(c *config.Config, fenced fence.State, repository bool) (terms []fact) {
	for _, promise := range promises(c, repository, fenced) {
		if promise.name != "Work" || !repository {
			terms = append(terms, fact{promise.name, promise.state})
		}
	}
	return terms
}
