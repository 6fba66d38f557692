// Package api has the forms in which the front ends show what the use cases return.
// A remedy becomes a command line here, and nowhere below.
package api

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// commands spells each action. {id} stands for the task or the decision, and {args} for the arguments.
var commands = map[task.Action]string{
	task.RunTask:          "belay run --task {id}",
	task.RunTaskOn:        "belay run --executor {args} --task {id}",
	task.RestartOnHost:    "belay task skip {id} && belay task reset {id} && belay run --executor host --task {id}",
	task.ResetTask:        "belay task reset {id}",
	task.AnswerTask:       `belay task tell {id} "ANSWER"`,
	task.TellTask:         `belay task tell {id} "TEXT"`,
	task.ShowTask:         "belay task show {id}",
	task.AcceptTask:       "belay task done {id}",
	task.SkipTask:         "belay task skip {id}",
	task.SetAside:         "belay task set-aside {id}",
	task.Disown:           "belay task disown {id} {args}",
	task.EditDependencies: "belay task edit {id} --depends-on IDS",
	task.EditCheck:        "belay task edit {id} --check CMD",
	task.ShowLog:          "belay task log {id}",
	task.ShowTaskIn:       "belay -C {args} task show {id}",
	task.RetryReview:      "belay review retry {id}",
	task.PullAndRetry:     "git pull --rebase && belay review retry {id}",
	task.Overrule:         `belay review approve {id} --reason "WHY"`,
	task.OpenPullRequest:  "belay task pr {id}",
	task.ShowDecision:     "belay decision show {id}",
	task.RecoverDecision:  "belay decision resolve {id} recover",
	task.RetryDecision:    "belay decision resolve {id} retry",
	task.DiscardDecision:  "belay decision resolve {id} discard",
	task.Run:              "belay run",
	task.RunOn:            "belay run --executor {args}",
	task.RunWithBudget:    "belay run --cost-limit USD",
	task.RunWithTokens:    "belay run --token-limit N",
	task.Wrap:             "belay wrap -- {args}",
	task.RunIn:            "belay -C {args}",
	task.ShowAllWays:      "belay status --all",
	task.Doctor:           "belay doctor",
	task.ShowCost:         "belay cost",
	task.ShowSettings:     "belay config show",
	task.ChangeSetting:    "belay config set {args}",
	task.EnableGate:       "belay review gate --enable",
	task.UndoRun:          "belay undo",
	task.ListDecisions:    "belay decision list",
	task.PruneWorktrees:   "belay worktree prune",
	task.ShowSaved:        "belay salvage show {args}",
	task.BranchSaved:      "belay salvage restore {args} --branch NAME",
	task.Git:              "git {args}",
}

// Command is the command line for a remedy, or "" for the zero value.
func Command(r task.Remedy) string {
	args := text.ShellLine(r.Args)
	switch r.Action {
	case task.OtherProgram:
		return strings.Join(r.Args, " ")
	case task.Wrap:
		args = text.Line(args, 200) // A session's command may hold a whole prompt.
	}
	id := strconv.Itoa(cmp.Or(int(r.Decision), int(r.Task)))
	line := strings.NewReplacer("{id}", id, "{args}", args).Replace(commands[r.Action])
	if r.Then != nil {
		line += " && " + Command(*r.Then)
	}
	return line
}

// Message is what an error says, with the command of its remedy if it has one.
func Message(err error) string {
	message := err.Error()
	if m, ok := errors.AsType[task.Mendable](err); ok {
		return strings.Replace(message, m.Error(), fmt.Sprintf("%v; %s: %s", m, m.Remedy.Purpose, Command(m.Remedy)), 1)
	}
	return message
}

// Way is a command and what it is for.
type Way struct {
	To      string `json:"to"`
	Command string `json:"command"`
}

// Ways spells remedies.
func Ways(remedies ...task.Remedy) []Way {
	ways := make([]Way, len(remedies))
	for i, r := range remedies {
		ways[i] = Way{To: r.Purpose, Command: Command(r)}
	}
	return ways
}

// Pause is a run's stop for a person, with the commands that get them out of it.
type Pause struct {
	Reason task.PauseReason `json:"reason"`
	Detail string           `json:"detail"`
	TaskID task.ID          `json:"task_id,omitempty"`
	Ways   []Way            `json:"ways"`
}

// Likeliest returns the first few of the pause's ways, and the way to see them all if it has more.
func (p *Pause) Likeliest() []Way {
	const few = 4
	if len(p.Ways) <= few {
		return p.Ways
	}
	return append(slices.Clone(p.Ways[:few-1]), Ways(task.ShowAllWays.With().To(fmt.Sprintf("or one of %d other ways", len(p.Ways)-few+1)))...)
}

// PauseOf returns nil for nil.
func PauseOf(p *task.Pause) *Pause {
	if p == nil {
		return nil
	}
	return &Pause{Reason: p.Reason, Detail: p.Detail, TaskID: p.TaskID, Ways: Ways(p.Remedies...)}
}
