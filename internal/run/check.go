package run

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
)

// check runs the project's own command, and returns nil if it passed or there is none.
func (a *attempt) check(ctx context.Context, phase task.Phase) (*work.CheckFailure, error) {
	line := a.settings.Check
	if line == "" {
		return nil, nil
	}
	if err := a.enter(ctx, phase, "$ "+text.Line(line, 200)); err != nil {
		return nil, err
	}
	crash.At(crash.CheckRecorded)
	a.log.Begin(transcript.Heading{Step: transcript.Check, Title: line})
	output := &text.TailBuffer{Limit: work.CheckOutput}
	exit, err := a.executor.Exec(ctx, executor.Command{
		Line: line, Project: a.Dir.Root, Dir: a.spec.Dir, Timeout: a.settings.CheckTimeout,
		TaskID: a.task.ID, Attempt: a.row.Number, Turn: a.result.So.Turns, Hold: a.gate.hold,
	}, io.MultiWriter(a.log, output))
	if err != nil {
		return nil, err
	}
	crash.At(crash.CheckEnded)
	if err := a.rereadPushes(ctx); err != nil {
		return nil, err
	}
	var left, leftovers []string
	if a.row.Baseline != nil {
		if a.row.Baseline, left, err = a.row.Baseline.Excuse(ctx, a.result.Report); err != nil {
			return nil, err
		}
		for _, path := range a.row.Baseline.Excused() {
			leftovers = append(leftovers, git.FromPrefix(a.row.Baseline.Prefix, path))
		}
	}
	if len(left) > 0 && a.place.Worktree == "" {
		a.note("the check command changed " + text.Paths(left, len(left)) + ", which is not blamed on the agent")
	}
	err = a.Update(ctx, func(tx *store.Tx) error {
		outcome := exit.String()
		if phase == task.Merging {
			outcome += " on the merge with " + a.place.Target
		}
		detail := a.detail("the check " + outcome)
		detail.Check = a.masker.Mask(outcome)
		err := errors.Join(tx.SaveAttempt(a.row), tx.Record(journal.TaskChecked, a.task.ID, detail))
		if a.place.Worktree != "" {
			return err
		}
		return errors.Join(err, tx.SetCheckLeftovers(leftovers))
	})
	if err != nil || exit.Passed() {
		return nil, err
	}
	return &work.CheckFailure{
		Command: line, How: exit.String(), Output: strings.ToValidUTF8(a.masker.Mask(output.String()), "?"),
		Left: left[:min(len(left), donecheck.MaxListed)],
	}, nil
}
