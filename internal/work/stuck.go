package work

import (
	"context"
	"fmt"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// stuck returns the verdict for a turn after which another could not finish the task either.
func (w *worker) stuck(ctx context.Context, v verdict, denial *agent.Denial) (verdict, bool) {
	if denial != nil {
		w.note(denial.Why)
	}
	report := w.result.Report
	switch {
	case denial != nil && denial.Most && report != nil && !report.Changed():
		return verdict{reason: task.UnfinishedTurn, why: denial.Why}, true
	case denial != nil && w.deniedWhatIsLacking(v, denial):
		return verdict{reason: task.UncommittedWork, why: lacking(report) + report.Summary() + ", and " + denial.Why}, true
	case v.gap != outstanding:
		return v, false
	}
	obstacle := w.obstacle(ctx)
	v.why = fmt.Sprintf("%s, and %v", v.why, obstacle)
	return v, obstacle != nil
}

// deniedWhatIsLacking reports an agent that has had a second chance or given up, and was denied the very command that it needs.
func (w *worker) deniedWhatIsLacking(v verdict, denial *agent.Denial) bool {
	report := w.result.Report
	lastChance := v.gap == outstanding && w.So.HandBacks > 0 || v.reason == task.AgentFailed
	if !lastChance || !w.Rules.Committed || !report.Outstanding() {
		return false
	}
	if report.NotCommitted() {
		return denial.Commit && report.CommitCount == 0
	}
	return denial.Push
}

// obstacle returns the reason, if there is one, why another turn could not commit either.
func (w *worker) obstacle(ctx context.Context) error {
	if w.result.Report.UncommittedCount == 0 {
		return nil
	}
	if line := readOnlyGit().FindString(w.result.Message); line != "" {
		return fmt.Errorf("the agent's own sandbox keeps it from writing to .git (%s)", text.Line(line, 200))
	}
	repo := w.Baseline.Scan().Repo
	if _, err := repo.CheckIdentity(ctx); err != nil {
		return err
	}
	return repo.CheckWritable()
}
