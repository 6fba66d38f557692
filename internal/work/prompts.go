package work

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/ports"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

//go:embed prompts/*.tmpl
var promptFiles embed.FS

var prompts = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"path":   text.Path,
		"shell":  func(words ...string) string { return text.ShellLine(words) },
		"has":    slices.Contains[[]string],
		"minus":  func(a, b int) int { return a - b },
		"gist":   gist,
		"indent": func(s string) string { return "    " + strings.ReplaceAll(strings.TrimSpace(s), "\n", "\n    ") },
		"tail":   func(s string) string { return text.Tail(s, 8000) },
	}).ParseFS(promptFiles, "prompts/*.tmpl"))
})

func render[T any](name string, data T) (string, error) {
	var prompt strings.Builder
	if err := prompts().ExecuteTemplate(&prompt, name+".tmpl", data); err != nil {
		return "", fmt.Errorf("write the %s prompt: %w", name, err)
	}
	return prompt.String(), nil
}

// Brief is what an agent is told at the start of an attempt.
type Brief struct {
	Goal, Instructions string
	// Task is as the last attempt left it.
	Task *record.Task
	// Before are the tasks that it depends on.
	Before []*record.Task
	Rules  Rules
	// PushTo is where the branch is to be pushed, if that is known.
	PushTo git.RemoteBranch
	Check  string
	// Failing is how the check ended on the base, if it did not pass. CheckLeft are the paths that it changed there.
	Failing   *CheckFailure
	CheckLeft []string
	Place     record.Place
	// Ports are the task's own, where other tasks share the machine's network.
	Ports ports.Range
	// Earlier is the result that a follow-up builds on, and SoFar the task's unfinished work. Either may be nil.
	Earlier, SoFar *Account
	// Dir is the task's directory, where its conversation may remember another.
	Dir string
	// Asking is the question that the last attempt ended with.
	Asking string
	// BroughtBack says that work which was set aside is in the tree again.
	BroughtBack bool
	// Handover is set if another agent has made the last attempt.
	Handover *Handover
	// Role is "" unless a team works on the task. Plan is then its architect's, and Report its coder's.
	Role         task.Role
	Plan, Report string
	// Asked is what the task's reviewer last asked for.
	Asked string
	// Carried are uncommitted paths of earlier attempts, and Others those that
	// are somebody else's. Unattributed may be either. All are cut to a readable length.
	Carried, Others, Unattributed []string
	// Vault has the task's saved work, and SavedFrom is the commit to compare that with. Both are "" in a sandbox, whose clone has the ref.
	Vault     string
	SavedFrom git.OID
	// Uncovered says that an earlier attempt has removed ignore rules which hid files of the user's.
	Uncovered bool
}

// Account tells an agent that does not remember it what has been done for its task.
type Account struct {
	// Commits are the newest first.
	Commits []git.Commit
	Summary string
}

// Messages is the prompt for those that come in the middle of a conversation.
type Messages struct {
	Texts []string
	// Interrupted says that they have cut a turn short. Asked is a request to fix something that the agent has yet to answer.
	Interrupted bool
	Asked       string
}

// Prompt gives the agent the messages.
func (m Messages) Prompt() (string, error) { return render("told", m) }

// Handover says which other agent has worked on a task.
type Handover struct {
	From agent.Provider
	// Activity is the end of its transcript.
	Activity string
}

// Prompt renders the brief.
func (b Brief) Prompt() (string, error) {
	const maxBefore = 20
	b.Before = b.Before[max(0, len(b.Before)-maxBefore):]
	return render("task", b)
}

// gist is the start of an agent's last message on one line, without its signal.
func gist(message string) string { return text.Line(task.WithoutSignal(message), 600) }

// Reminder asks an agent in a person's conversation to deliver what it has left.
func Reminder(report *donecheck.Report, pushed bool) (string, error) {
	return render("reminder", struct {
		Report *donecheck.Report
		Pushed bool
	}{report, pushed})
}

func handBack(g gap, report *donecheck.Report, rules Rules) (string, error) {
	return render("handback", struct {
		Gap    gap
		Report *donecheck.Report
		Rules  Rules
	}{g, report, rules})
}

// FixPrompt asks the agent to answer a review.
func FixPrompt(r *gate.Review) (string, error) { return render("fix", r) }

// CheckFailure is a run of the check command that did not pass.
type CheckFailure struct {
	Command string
	// How is "exited with status 1" or "timed out after 30m".
	How    string
	Code   int
	Output string
	// Left names what the command itself changed in the tree.
	Left []string
}

func (c CheckFailure) String() string {
	return strings.TrimSuffix(fmt.Sprintf("the check (%s) %s:\n%s", text.Line(c.Command, 200), c.How, text.Tail(c.Output, 4000)), ":\n")
}

// MergeFailure is a merge with With that conflicts, or whose result fails the check.
type MergeFailure struct {
	With     string
	Commit   git.OID
	Conflict []string
	Check    *CheckFailure
}

// Prompt asks the agent to mend the merge.
func (m MergeFailure) Prompt() (string, error) { return render("merge", m) }

// Prompt asks the agent to make the check pass.
func (c CheckFailure) Prompt() (string, error) { return render("check", c) }

// Resumed returns the prompt for an agent that continues from a checkpoint. followUp is Spec.FollowUp.
func Resumed(followUp string) (string, error) { return render("resumed", followUp) }

// GuardFailure is the findings that stop a task.
type GuardFailure struct {
	Flags []task.Flag
	// Output is the end of that of a check which failed in a trial.
	Output string
	Pushes []gate.Push
}

// Has reports whether one of guards has found something.
func (g GuardFailure) Has(guards ...task.Guard) bool {
	return slices.ContainsFunc(g.Flags, func(f task.Flag) bool { return slices.Contains(guards, f.Guard) })
}

// Prompt asks the agent to mend them.
func (g GuardFailure) Prompt() (string, error) { return render("guard", g) }
