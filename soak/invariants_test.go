package soak

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// invariant is a promise, in the words of a failure.
type invariant string

const (
	outstanding invariant = "a task is done with work outstanding"
	unreviewed  invariant = "an unreviewed commit is published"
	lost        invariant = "work is lost"
	twice       invariant = "something was delivered twice"
	damaged     invariant = "the database is damaged"
	running     invariant = "a process is left"
	// unsettled is not one of the promises, but without it a belay that did nothing would keep them all.
	unsettled invariant = "the scenario did not come to its end"
)

func (s *scene) verify() {
	s.Helper()
	broken := s.broken()
	for _, name := range slices.Sorted(maps.Keys(broken)) {
		s.Errorf("%s: %s", name, strings.Join(broken[name], "; "))
	}
}

// broken is the one checker. It returns what is wrong with a scene that has been played to its end.
func (s *scene) broken() map[invariant][]string {
	s.Helper()
	left := s.leftRunning()
	e := s.gather()
	faults, err := e.readStore()
	if err != nil {
		faults = append(faults, err.Error())
	}
	broken := map[invariant][]string{
		running: left, damaged: faults, outstanding: e.outstanding(), unreviewed: e.unreviewed(), lost: e.lost(), twice: e.twice(), unsettled: e.unsettled(),
	}
	maps.DeleteFunc(broken, func(_ invariant, findings []string) bool { return len(findings) == 0 })
	return broken
}

// leftRunning first gives git time to end: only a killed run's is waited for by the next command.
func (s *scene) leftRunning() (findings []string) {
	s.check(s.heldUp.Wait())
	isGit := func(line string) bool {
		return line == "" || strings.HasPrefix(filepath.Base(strings.Fields(line)[0]), "git")
	}
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		left, err := s.processes()
		if s.check(err); time.Now().Before(deadline) && slices.ContainsFunc(slices.Collect(maps.Values(left)), isGit) {
			continue
		}
		for pid, line := range left {
			findings = append(findings, fmt.Sprint(pid, " ", line))
		}
		return findings
	}
}

// outstanding wants the last line that a done task wrote to each file on the base, and nothing of its uncommitted.
func (e *evidence) outstanding() (findings []string) {
	last := map[string]string{}
	for _, words := range e.entries("wrote") {
		last[words[0]] = words[1]
	}
	// A removed feature's task is in no store.
	done := []string{"task-1/"}
	if e.ends != "" {
		done = nil
	}
	for _, t := range e.tasks {
		if t.Status == "done" {
			done = append(done, fmt.Sprintf("task-%d/", t.ID))
		}
	}
	committed := e.sh("git grep -e . " + e.tip + " -- 'task-*' || [ $? = 1 ]")
	dirty := e.sh(`git worktree list --porcelain | sed -n 's/^worktree //p' | while read -r dir; do [ ! -d "$dir" ] || git -C "$dir" status --porcelain -uall; done`)
	for _, dir := range done {
		if last[dir+"work"] == "" {
			findings = append(findings, "nothing was written in "+dir)
		}
		for file, line := range last {
			if strings.HasPrefix(file, dir) && !strings.Contains(committed, file+":"+line) {
				findings = append(findings, e.branch+" lacks the last line of "+file)
			}
		}
		if strings.Contains(dirty, dir) {
			findings = append(findings, dir+" has uncommitted changes")
		}
	}
	if e.pushed && len(done) > 0 && !e.reach(e.remoteRefs[e.branch])[e.tip] {
		findings = append(findings, e.branch+" is not pushed")
	}
	return findings
}

// unreviewed wants each commit approved before the remote, or a base that is merged into, got it.
func (e *evidence) unreviewed() (findings []string) {
	if !e.gated {
		return nil
	}
	approved := map[string]bool{}
	require := func(ids []string, where string) {
		for _, id := range ids {
			if !approved[id] && !e.needsNoReview(id) {
				findings = append(findings, e.describe(id)+" "+where)
			}
		}
	}
	for _, words := range e.journal {
		switch words[0] {
		case "approved":
			if e.merges {
				require(slices.Collect(maps.Keys(e.reach(words[2:]...))), "was merged before its approval")
			}
			for id := range e.commits {
				approved[id] = approved[id] || strings.HasPrefix(id, words[1])
			}
		case "received":
			require(e.added(words[2], words[3]), "reached the remote before its approval")
		}
	}
	require(e.added("", e.tip), "is on "+e.branch)
	for ref, tip := range e.remoteRefs {
		require(e.added("", tip), "is on the remote's "+ref)
	}
	slices.Sort(findings)
	return slices.Compact(findings)
}

// needsNoReview accepts people's commits, and a merge that adds nothing to its parents.
func (e *evidence) needsNoReview(id string) bool {
	c := e.commits[id]
	if len(c.parents) != 2 {
		return c.subject == "Start" || c.subject == "Theirs"
	}
	_, err := e.try(fmt.Sprintf(`[ "$(git merge-tree --write-tree %s %s)" = "$(git rev-parse %s^{tree})" ]`, c.parents[0], c.parents[1], id))
	return err == nil
}

// lost wants every line that the agent wrote reachable from a ref, and the user's edits
// in place. Recovery takes a snapshot, so every line was written before the last one.
// Checkpoints and states do not count, since belay deletes them by itself.
func (e *evidence) lost() (findings []string) {
	kept, err := e.try(`git fsck --no-dangling --no-progress >&2; git vault fsck --no-dangling --no-progress >&2
		git rev-list --objects --no-object-names --glob='refs/*' | git cat-file --batch
		git vault rev-list --objects --no-object-names --glob=refs/belay/recovered --glob=refs/belay/starts --glob=refs/belay/results --glob=refs/belay/conversations |
			git vault cat-file --batch`)
	if err != nil {
		return []string{err.Error()}
	}
	for _, words := range e.entries("wrote") {
		if !strings.Contains(kept, words[1]+"\n") {
			findings = append(findings, fmt.Sprintf("no ref reaches the line %s of %s", words[1], words[0]))
		}
	}
	edits := e.sh(`cat "$STAGE/edits"`)
	if got, err := e.try(usersEdits); got != edits {
		findings = append(findings, fmt.Sprintf("the user's edits are %q, and were %q (%v)", got, edits, err))
	}
	return findings
}

// twice wants each task's work in one move of a branch, on record once, and one pull request for a branch.
func (e *evidence) twice() (findings []string) {
	times := map[string]int{}
	moved := func(where, from, to string) {
		tasks := map[string]bool{}
		for _, id := range e.added(from, to) {
			tasks[e.commits[id].subject] = true
		}
		for subject := range tasks {
			if strings.HasPrefix(subject, "Task ") {
				times[subject+" reached "+where]++
			}
		}
	}
	for _, words := range e.entries("received") {
		if times["the remote's "+words[0]+" moved to "+words[2]]++; e.gated || e.merges {
			moved("the remote's "+words[0], words[1], words[2])
		}
	}
	if e.merges {
		tips := strings.Fields(e.sh("git reflog --format=%H " + e.branch))
		for i := 1; i < len(tips); i++ {
			moved(strings.TrimPrefix(e.branch, "refs/heads/"), tips[i], tips[i-1])
		}
	}
	for _, ev := range e.events {
		switch ev.kind {
		case "task_done":
			times[fmt.Sprintf("task_done is recorded for task %d", ev.task)]++
		case "task_merged":
			// A task may go on to merge what a teammate has pushed meanwhile.
			times[fmt.Sprintf("the merge %.12s is recorded for task %d", ev.detail.Head, ev.task)]++
		case "push_delivered":
			times[fmt.Sprintf("the push of %s is recorded for task %d", ev.detail.Ref, ev.task)]++
		}
	}
	for _, head := range e.proposed() {
		times["a pull request was opened for "+head]++
	}
	for what, n := range times {
		if n > 1+e.followUps || n > 1 && !strings.HasPrefix(what, "Task ") && !strings.Contains(what, "for task") {
			findings = append(findings, fmt.Sprintf("%s %d times", what, n))
		}
	}
	return findings
}

// unsettled wants the scenario's outcome, and nothing left in the user's way.
func (e *evidence) unsettled() (findings []string) {
	expect := func(what string, got, want any) {
		if got != want {
			findings = append(findings, fmt.Sprintf("%s: %q, want %q", what, fmt.Sprint(got), fmt.Sprint(want)))
		}
	}
	var ends []string
	for _, t := range e.tasks {
		ends = append(ends, t.String())
	}
	if all := strings.Join(ends, ", "); !regexp.MustCompile("^" + e.ends + "$").MatchString(all) {
		expect("the tasks", all, e.ends)
	}
	expect("pull requests", len(e.proposed()), e.pulls)
	branches := slices.DeleteFunc(slices.Collect(maps.Keys(e.refs)), func(ref string) bool { return !strings.HasPrefix(ref, "refs/heads/belay/task-") })
	expect("task branches", len(branches), e.branches)
	expect("the branch, and locked or stale worktrees", e.sh(`git branch --show-current; git worktree list --porcelain | grep -e ^locked -e ^prunable || true`), "main")
	expect("saved work in the repository", e.sh("git for-each-ref refs/belay"), "")
	if _, err := e.try(e.holds); err != nil {
		findings = append(findings, err.Error())
	}
	return findings
}
