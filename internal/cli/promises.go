package cli

import (
	"cmp"

	"github.com/dustin/go-humanize/english"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// promise says how one of belay's promises stands.
type promise struct {
	name string
	// state is all that a run's header says. more follows it elsewhere, and may name the command that improves on it.
	state, more string
}

func (p promise) String() string { return p.state + p.more }

func off(name, state, command string) promise {
	return promise{name, warn(state), faint("; turn on: " + command)}
}

// promises says which promises are on, and the command for each that is not.
func promises(c *config.Config, repository bool, fenced fence.State) []promise {
	done := doneMeans(c)
	work := promise{"Work", good("saved"), " at every turn, and every " + c.Get("salvage.checkpoint_every").Value + " within one"}
	if !repository {
		done = off("Done", "when the agent says so, since this is no repository", "git init")
		work = off("Work", "not saved, except in repositories below this directory", "git init")
	}
	return []promise{done, checkMeans(c), guardsMean(c), reviewMeans(c), work, fenceMeans(fenced)}
}

func promiseRows(promises []promise) (rows [][]string) {
	for _, p := range promises {
		rows = append(rows, []string{p.name + ":", p.String()})
	}
	return rows
}

func doneMeans(c *config.Config) promise {
	switch c.Requirement() {
	case config.RequirePushed:
		return promise{name: "Done", state: good("only once committed and pushed")}
	case config.RequireCommitted:
		return promise{name: "Done", state: good("only once committed")}
	default:
		return off("Done", "when the agent says so", "belay require-committed committed")
	}
}

func checkMeans(c *config.Config) promise {
	if c.Check == "" {
		return off("Check", "none", "belay require-check CMD")
	}
	return promise{"Check", good(text.Line(c.Check, 100)), " must pass"}
}

func guardsMean(c *config.Config) promise {
	switch switchedOff := c.Guards.Off; len(switchedOff) {
	case 0:
		return promise{"Guards", good("on"), " for every task and every push"}
	case len(task.AllGuards()):
		return off("Guards", "off", `belay config set guards.off ""`)
	default:
		return promise{name: "Guards", state: good("on") + ", but for " + warn(task.JoinGuards(switchedOff, ", "))}
	}
}

func reviewMeans(c *config.Config) promise {
	if !c.Review.Enabled {
		return off("Review", "none", "belay review gate --enable")
	}
	by, more := agentName(c.Reviewer()), ""
	if c.Reviewer().Provider == "" {
		by = "each task's own agent"
	} else if c.CoderCommandReviews() {
		by = warn("the agent's own command") + faint("; name another: "+nameReviewer)
	}
	var all []string
	for _, reviewer := range c.Review.Everyone() {
		all = append(all, cmp.Or(reviewer.Name, by))
	}
	state := good("pushes wait") + " for "
	if c.Review.Mode == task.Advisory {
		state, more = warn("advisory")+", by ", faint("; enforce it: belay review gate --mode fix")
	}
	return promise{"Review", state + english.WordSeries(all, "and"), more}
}

func fenceMeans(fenced fence.State) promise {
	p, anywhere := promise{name: "Writes"}, warn("anywhere")
	switch {
	case fenced.Sandboxed:
		p.state = good("only in the sandbox")
	case fenced.Gap == fence.SwitchedOff:
		return off(p.name, "anywhere", "belay config set fence.enabled true")
	case fenced.Gap == fence.Waived:
		p.state = anywhere + ", since this run has no fence"
	case fenced.Gap == fence.OwnSandbox:
		p.state = warn("the agent is not fenced") + ", since " + text.Safe(fenced.Cause)
	case fenced.Gap == fence.Unavailable:
		p.state = anywhere + ", since " + text.Safe(fenced.Cause)
	default:
		p.state, p.more = good("fenced"), " to the workspace, temporary directories and caches"
	}
	return p
}
