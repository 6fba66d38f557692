package engine_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/executor/executortest"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/testkit/projecttest"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

func TestMain(m *testing.M) { executortest.Main(m) }

const (
	// commits adds one line and one commit in each turn.
	commits  = `echo $BELAY_TURN >>work-$BELAY_TASK_ID; git add work-$BELAY_TASK_ID; git commit -qm "turn $BELAY_TURN"; `
	done     = "echo TASK_DONE"
	approves = `cat >/dev/null; echo '{"verdict": "approve", "summary": "Fine.", "findings": []}'`
	rejects  = `cat >/dev/null; echo '{"verdict": "request_changes", "summary": "Not yet.", "findings": []}'`
)

type silent struct{}

func (silent) Starting(engine.Options, *config.Config, fence.State, []preflight.Finding) {}
func (silent) Event(journal.Event)                                                       {}
func (silent) Progress(attempt.Progress)                                                 {}

type project struct {
	*projecttest.Project
	t *testing.T
}

func newProject(t *testing.T, agent string) project {
	t.Parallel()
	return project{projecttest.New(t, agent), t}
}

func (p project) gate(mode task.Mode, reviewer string) {
	p.Set(map[config.Name]string{
		config.ReviewEnabled: "true", config.ReviewProvider: "command", config.ReviewCommand: reviewer, config.ReviewMode: string(mode),
	})
}

func (p project) run(change func(*engine.Options)) *report.Summary {
	p.t.Helper()
	opts := engine.Defaults()
	opts.RetryWait = 0
	if change != nil {
		change(&opts)
	}
	summary, err := engine.Run(p.t.Context(), p.Home, opts, silent{})
	p.Must(err)
	return summary
}

func (p project) is(id task.ID, outcome string) *record.Task {
	p.t.Helper()
	t := p.Task(id)
	if t.Outcome() != outcome {
		p.t.Fatalf("task %d is %s, want %s: %s", id, t.Outcome(), outcome, t.Diagnosis)
	}
	return t
}

func (p project) equal(what, got, want string) {
	p.t.Helper()
	if strings.TrimSpace(got) != want {
		p.t.Errorf("%s: got\n%s\nwant\n%s", what, got, want)
	}
}

// report is what belay report --run ID --json prints.
func (p project) report(id task.RunID) string {
	p.t.Helper()
	settings, err := p.Home.Config(p.t.Context())
	p.Must(err)
	r, err := report.Of(p.t.Context(), p.Home, settings, id)
	p.Must(err)
	data, err := json.Marshal(api.ReportOf(r, "belay"))
	p.Must(err)
	return string(data)
}

// attempts describes a task's attempts, newest first.
func (p project) attempts(id task.ID) string {
	spans, err := store.Read(p.t.Context(), p.Home.Store, func(tx *store.Tx) ([]store.Span, error) { return tx.LatestSpans(id, 10) })
	p.Must(err)
	var all []string
	for _, span := range spans {
		all = append(all, fmt.Sprint(span.Attempt, ":", span.Reason))
	}
	return strings.Join(all, " ")
}

func inEachMode(t *testing.T, test func(*testing.T, func(*engine.Options))) {
	for _, isolation := range []task.Isolation{task.InPlace, task.OwnBranch, task.OwnWorktree} {
		t.Run(cmp.Or(string(isolation), "in place"), func(t *testing.T) { test(t, func(o *engine.Options) { o.Isolation = isolation }) })
	}
}

func TestWorkGoesBackUntilEveryStepPassesTheSameCommit(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode func(*engine.Options)) {
		p := newProject(t, commits+"git push -q origin HEAD:main; "+done)
		// The check fails the first turn, and the reviewer rejects the second.
		p.Set(map[config.Name]string{config.CheckCommand: "grep -qx 2 work-1"})
		p.gate(task.Fix, "if grep -qx 3 work-1; then "+approves+"; else "+rejects+"; fi")
		id := p.Add("The task")
		p.run(mode)
		finished := p.is(id, "done")
		p.equal("the remote", p.Remote.Git("log", "--format=%s", "main"), "turn 3\nturn 2\nturn 1\nfirst")
		for _, step := range task.Steps() {
			p.equal("the commit that passed "+string(step), p.Git("rev-parse", "main"), string(finished.Progress.Passed[step]))
		}
	})
}

func TestAFailingCheckFailsTheTaskAfterItsRounds(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode func(*engine.Options)) {
		p := newProject(t, commits+done)
		p.Set(map[config.Name]string{config.CheckCommand: "false"})
		id := p.Add("The task")
		p.run(mode)
		if failed := p.is(id, "failed (check_failed)"); failed.Work.Commits != 1+work.MaxCheckFixes || failed.Approved() || failed.Place.Merged() {
			t.Errorf("it has %d commits, and the progress %+v", failed.Work.Commits, failed.Progress)
		}
	})
}

func TestAnOverruleAddsToTheRecord(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode func(*engine.Options)) {
		p := newProject(t, commits+"git push -q origin HEAD:main; "+done)
		p.gate(task.Block, rejects)
		id := p.Add("The task")
		first := p.run(mode).Run
		p.is(id, "failed (review_rejected)")
		p.equal("the remote", p.Remote.Git("log", "--format=%s", "main"), "first")
		said := p.report(first)

		p.run(func(o *engine.Options) {
			o.Only, o.Reopen, o.Overrule = id, true, &gate.Overrule{By: "lead", Reason: "It will do."}
		})
		p.is(id, "done")
		p.equal("the remote", p.Remote.Git("log", "--format=%s", "main"), "turn 1\nfirst")
		p.equal("the attempts", p.attempts(id), "1: 1:review_rejected")
		p.equal("the first run's report", p.report(first), said)
	})
}

func TestAResetAddsToTheRecord(t *testing.T) {
	p := newProject(t, commits+done)
	p.gate(task.Block, approves)
	id := p.Add("The task")
	first := p.run(nil).Run
	said, commit := p.report(first), p.is(id, "done").Work.Head
	if !strings.Contains(said, string(commit)) || !strings.Contains(said, "Fine.") {
		t.Fatalf("the report lacks the commit or its review: %s", said)
	}

	p.Must(p.Home.Update(t.Context(), func(tx *store.Tx) error {
		_, err := tx.Apply(id, task.Reset{})
		return err
	}))
	p.equal("the report after the reset", p.report(first), said)
	p.gate(task.Block, rejects)
	p.run(nil)
	p.equal("the attempts", p.attempts(id), "2:review_rejected 1:")
	p.equal("the report after another run", p.report(first), said)

	err := p.Home.Update(t.Context(), func(tx *store.Tx) error {
		earlier, err := tx.Attempt(id, 1)
		if err != nil {
			return err
		}
		p.equal("the first attempt's commit", string(earlier.Head), string(commit))
		earlier.Reason = task.AgentFailed
		return tx.SaveAttempt(earlier)
	})
	if err == nil {
		t.Error("an attempt that has ended was overwritten")
	}
}

func TestTasksMergeOneAtATimeAndAreCheckedOnTheMerge(t *testing.T) {
	p := newProject(t, commits+done)
	checked := filepath.Join(t.TempDir(), "checked")
	p.Set(map[config.Name]string{config.CheckCommand: "git rev-parse HEAD >>" + text.ShellWord(checked)})
	ids := []task.ID{p.Add("One"), p.Add("Two"), p.Add("Three")}
	p.run(func(o *engine.Options) { o.Isolation, o.Jobs = task.OwnWorktree, 3 })
	p.equal("the files", p.Git("ls-files"), "tracked\nwork-1\nwork-2\nwork-3")
	for _, id := range ids {
		p.Sh(fmt.Sprintf("grep -qx %s %s", p.is(id, "done").Place.Merge.To, text.ShellWord(checked)))
	}
}

func TestUncommittedWorkPausesTheRunWithTypedRemedies(t *testing.T) {
	p := newProject(t, "echo half >half; "+done)
	id, later := p.Add("The task"), p.Add("A later one")
	pause := p.run(func(o *engine.Options) { o.MaxFailures = 2 }).Pause
	p.equal("the attempts", p.attempts(id), "2:uncommitted_work 1:uncommitted_work")
	p.equal("the saved file", p.Git("vault", "show", string(p.is(id, "pending (uncommitted_work)").Work.Saved)+":half"), "half")
	p.equal("the later task's attempts", p.attempts(later), "")
	if pause == nil || pause.Reason != task.LeftUncommitted || pause.Remedies[0].Action != task.SetAside {
		t.Errorf("the pause is %+v", pause)
	}
}

func TestOnlyTheStartOfARunNamesWhoAskedForIt(t *testing.T) {
	p := newProject(t, commits+done)
	p.Add("The task")
	p.run(func(o *engine.Options) { o.By = "lead" })
	events, err := store.Read(t.Context(), p.Home.Store, func(tx *store.Tx) ([]journal.Event, error) { return tx.Events(store.EventQuery{Limit: 100}) })
	p.Must(err)
	events = slices.DeleteFunc(events, func(e journal.Event) bool { return e.Detail.By == "" })
	if len(events) != 1 || events[0].Type != journal.SessionStarted || events[0].Detail.By != "lead" {
		t.Errorf("the events with an actor are %+v", events)
	}
}

// interrupt starts a run, and cancels it once the file exists.
func (p project) interrupt(file string, change func(*engine.Options)) {
	p.t.Helper()
	ctx, cancel := context.WithCancel(p.t.Context())
	defer cancel()
	go func() {
		for _, err := os.Stat(file); err != nil && ctx.Err() == nil; _, err = os.Stat(file) {
			time.Sleep(5 * time.Millisecond)
		}
		cancel()
	}()
	opts := engine.Defaults()
	change(&opts)
	_, err := engine.Run(ctx, p.Home, opts, silent{})
	p.Must(err)
}

// stalls is a command that makes the file, and then takes longer than any test.
func stalls(file string) string { return "touch " + text.ShellWord(file) + "; sleep 600" }

func TestAnInterruptedRetryApprovesNothing(t *testing.T) {
	p := newProject(t, commits+"git push -q origin HEAD:main; "+done)
	p.gate(task.Block, approves)
	p.Remote.Git("config", "receive.hideRefs", "refs/heads/main")
	id := p.Add("The task")
	p.run(nil)
	p.is(id, "failed (not_delivered)")

	p.Sh("echo unreviewed >>work-1; git commit -qa --amend --no-edit")
	reviewing := filepath.Join(t.TempDir(), "reviewing")
	p.gate(task.Block, stalls(reviewing))
	p.interrupt(reviewing, func(o *engine.Options) { o.Only, o.Reopen = id, true })

	repo, err := p.Home.Dir.Checkout(t.Context())
	p.Must(err)
	ledger, err := p.Home.Approvals(t.Context(), repo)
	p.Must(err)
	amended := []git.OID{git.OID(p.Git("rev-parse", "HEAD"))}
	if unfinished, err := ledger.Unfinished(amended); err != nil || len(unfinished) == 0 {
		t.Errorf("the ledger counts the amended commit as finished (%v)", err)
	}
}

func TestSwitchingTheGateOffMergesOnlyWhatWasApproved(t *testing.T) {
	p := newProject(t, commits+done)
	checking := filepath.Join(t.TempDir(), "checking")
	// The first check moves main on, so that there is a merge to check. That check stalls once.
	onMerge := fmt.Sprintf("if ! git log --oneline | grep -q meanwhile; then git -C %s commit -qm meanwhile --allow-empty; elif test ! -e %s; then %s; fi",
		text.ShellWord(p.Home.Dir.Root), text.ShellWord(checking), stalls(checking))
	p.Set(map[config.Name]string{config.CheckCommand: onMerge})
	p.gate(task.Block, approves)
	id := p.Add("The task")
	inWorktree := func(o *engine.Options) { o.Isolation = task.OwnWorktree }
	p.interrupt(checking, inWorktree)

	branch := p.is(id, "pending (interrupted)").Place.Branch
	p.Sh(fmt.Sprintf("git update-ref refs/heads/%s $(git commit-tree -m unfinished -p %[1]s %[1]s^{tree})", branch))
	p.Set(map[config.Name]string{config.ReviewEnabled: "false"})
	p.run(inWorktree)
	p.is(id, "done")
	if log := p.Git("log", "--format=%s", "main"); !strings.Contains(log, "turn 1") || strings.Contains(log, "unfinished") {
		t.Errorf("main has\n%s", log)
	}
}

func TestAMergeThatWasTakenOffIsNotMadeAgain(t *testing.T) {
	p := newProject(t, commits+done)
	p.Set(map[config.Name]string{config.DonePushed: "true"})
	pushing := filepath.Join(t.TempDir(), "pushing")
	p.Remote.Sh(fmt.Sprintf("mkdir -p hooks; printf '#!/bin/sh\\n%%s' %s >hooks/pre-receive; chmod +x hooks/pre-receive", text.ShellWord(stalls(pushing))))
	id := p.Add("The task")
	inWorktree := func(o *engine.Options) { o.Isolation = task.OwnWorktree }
	p.interrupt(pushing, inWorktree)

	p.Remote.Sh("rm hooks/pre-receive")
	p.Git("reset", "--keep", "HEAD~1")
	p.run(inWorktree)
	p.is(id, "failed (not_delivered)")
	p.equal("main", p.Git("log", "--format=%s", "main"), "first")
	p.equal("the remote", p.Remote.Git("log", "--format=%s", "main"), "first")
}
