package api

import (
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/diffs"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Report is one run's outcome, for people who were not there.
type Report struct {
	Run         task.RunID         `json:"run"`
	State       report.Ending      `json:"state"`
	Started     time.Time          `json:"started_at"`
	Ended       time.Time          `json:"ended_at,omitzero"`
	Tasks       []Reported         `json:"tasks"`
	Decisions   []*record.Decision `json:"decisions"`
	Pause       *Pause             `json:"pause"`
	Usage       agent.Usage        `json:"usage"`
	Error       string             `json:"error"`
	Next        string             `json:"next"`
	Undelivered []string           `json:"undelivered"`

	tally string
}

// Reported is one task of a report.
type Reported struct {
	Row
	Then      string         `json:"then"`
	Check     string         `json:"check"`
	Diagnosis string         `json:"diagnosis"`
	Verdict   *gate.Review   `json:"verdict"`
	Notes     []string       `json:"notes"`
	Log       []git.Commit   `json:"log"`
	Doubts    []record.Doubt `json:"doubts"`
	Summary   string         `json:"summary"`
	Files     diffs.Stat     `json:"files"`
	// Agents are those that had turns for it in this run.
	Agents []store.Spend `json:"agents"`
}

// ReportOf is the released form of r. belay is the command that calls belay on the run's project.
func ReportOf(r *report.Report, belay string) *Report {
	shown := &Report{
		Run: r.ID, State: r.State, Started: r.Started, Ended: r.Ended, Tasks: []Reported{}, Decisions: r.Decisions, Pause: PauseOf(r.Pause),
		Usage: r.Usage, Error: r.Error, Next: strings.Replace(Command(r.Next), "belay", belay, 1), Undelivered: append([]string{}, r.Undelivered...),
	}
	spending := map[task.ID][]store.Spend{}
	for _, spend := range r.Spending {
		spending[spend.TaskID] = append(spending[spend.TaskID], spend)
	}
	var rows []report.Row
	for _, t := range r.Tasks {
		rows = append(rows, t.Row)
		shown.Tasks = append(shown.Tasks, Reported{
			Row: rowOf(t.Row), Then: t.Then, Check: t.Check, Diagnosis: t.Diagnosis, Verdict: t.Review,
			Summary: t.Summary, Doubts: append([]record.Doubt{}, t.Doubts...), Files: append(diffs.Stat{}, t.Files...),
			Notes: append([]string{}, t.Notes...), Log: append([]git.Commit{}, t.Log...), Agents: append([]store.Spend{}, spending[t.ID]...),
		})
	}
	shown.tally = report.Tally(rows)
	return shown
}
