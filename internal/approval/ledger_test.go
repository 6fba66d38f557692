package approval_test

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
)

const commit git.OID = "1111111111111111111111111111111111111111"

// The properties are seeded unless the command line says otherwise.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "60"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// act is an entry about commit, by the project "own" or "other".
type act struct {
	project string
	entry   approval.Entry
}

func judged(project string, mode task.Mode, verdict task.Verdict) act {
	return act{project, approval.Judgment(1, &gate.Review{Mode: mode, Opinion: task.Opinion{Verdict: verdict}}, []git.OID{commit})}
}

func finished(project string, mode task.Mode, verdict task.Verdict) act {
	a := judged(project, mode, verdict)
	a.entry.Kind = approval.Finished
	return a
}

func open(dir, project string) *approval.Ledger {
	return approval.Open(dir, approval.Project{ID: approval.ProjectID(project), Dir: project})
}

type fataler interface{ Fatal(args ...any) }

func must(t fataler, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// outcome is "granted", or the refusal's cause.
func outcome(t fataler, ledger *approval.Ledger, policy approval.Policy) string {
	grant, err := ledger.Authorize(commit, []git.OID{commit}, policy)
	if grant.Covers(commit) != (err == nil) || grant.Covers("") {
		t.Fatal("the grant does not agree with the error", err)
	}
	if refusal, ok := errors.AsType[*approval.Refusal](err); ok {
		return map[approval.Cause]string{
			approval.Unreviewed: "unreviewed", approval.LeftByFeature: "left", approval.NotApproved: "unapproved", approval.Rejected: "rejected",
		}[refusal.Cause]
	}
	must(t, err)
	return "granted"
}

func TestWhatEachPolicyGrants(t *testing.T) {
	policies := []approval.Policy{
		{Origin: approval.ByAgent}, {Origin: approval.ByBelay}, {Gate: task.Advisory}, {Gate: task.Block}, {Gate: task.Fix, Origin: approval.ByPerson},
	}
	approves, rejects := judged("own", task.Fix, task.Approve), judged("own", task.Block, task.RequestChanges)
	otherRejects := judged("other", task.Block, task.RequestChanges)
	withheld := act{"other", approval.Entry{Kind: approval.Withheld, Commits: []git.OID{commit}}}
	inherited := otherRejects
	inherited.entry.Inherited = []git.OID{commit}
	otherApproves, lands := judged("other", task.Fix, task.Approve), finished("own", task.Fix, task.Approve)
	for name, c := range map[string]struct {
		acts []act
		want string
	}{
		"the user's commit":                   {nil, "granted unreviewed unreviewed unreviewed granted"},
		"work without a gate":                 {[]act{finished("own", "", "")}, "granted granted unreviewed unreviewed granted"},
		"approved":                            {[]act{approves}, "granted granted granted granted granted"},
		"rejected":                            {[]act{rejects}, "granted rejected rejected rejected rejected"},
		"rejected, then fixed":                {[]act{rejects, approves}, "granted granted granted granted granted"},
		"approved, then not":                  {[]act{approves, rejects}, "granted rejected rejected rejected rejected"},
		"overruled":                           {[]act{rejects, judged("own", task.Block, task.Overruled)}, "granted granted granted granted granted"},
		"no verdict":                          {[]act{judged("own", task.Block, task.Unavailable)}, "granted unreviewed unreviewed unreviewed granted"},
		"finished with the gate switched off": {[]act{rejects, finished("own", "", "")}, "granted granted rejected rejected rejected"},
		"rejected in advisory mode": {
			[]act{judged("own", task.Advisory, task.RequestChanges), finished("own", task.Advisory, task.RequestChanges)},
			"granted granted granted unapproved unapproved",
		},
		"rejected by another project":          {[]act{otherRejects}, "rejected rejected rejected rejected rejected"},
		"which only that project can lift":     {[]act{otherRejects, approves}, "rejected rejected rejected rejected rejected"},
		"and it does":                          {[]act{otherRejects, judged("other", task.Fix, task.Approve)}, "granted granted granted granted granted"},
		"rejected once it had been merged":     {[]act{approves, finished("own", task.Fix, task.Approve), otherRejects}, "granted granted granted granted granted"},
		"rejected, and approved elsewhere":     {[]act{rejects, otherApproves}, "granted granted granted rejected rejected"},
		"rejected elsewhere before it landed":  {[]act{otherRejects, approves, lands}, "rejected rejected rejected rejected rejected"},
		"rejected elsewhere as part of a base": {[]act{finished("own", "", ""), inherited}, "granted granted unreviewed unreviewed granted"},
		"rejected there for itself before":     {[]act{otherRejects, inherited}, "rejected rejected rejected rejected rejected"},
		"rejected by a removed feature":        {[]act{otherRejects, withheld}, "granted rejected rejected rejected rejected"},
		"and approved since":                   {[]act{otherRejects, withheld, approves}, "granted granted granted granted granted"},
		"left by a feature":                    {[]act{withheld}, "granted unreviewed unreviewed left left"},
		"left by a feature, and approved":      {[]act{withheld, approves}, "granted granted granted granted granted"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for _, a := range c.acts {
				must(t, open(dir, a.project).Append(t.Context(), a.entry))
			}
			var got []string
			for _, policy := range policies {
				got = append(got, outcome(t, open(dir, "own"), policy))
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestABlockingGateGrantsOnlyWhatWasApproved(t *testing.T) {
	acts := rapid.Custom(func(t *rapid.T) act {
		kind := rapid.SampledFrom([]func(string, task.Mode, task.Verdict) act{judged, finished}).Draw(t, "kind")
		return kind(rapid.SampledFrom([]string{"own", "other"}).Draw(t, "project"),
			rapid.SampledFrom([]task.Mode{task.Fix, task.Block, task.Advisory}).Draw(t, "mode"),
			rapid.SampledFrom([]task.Verdict{task.Approve, task.RequestChanges, task.Unavailable, task.TooLarge, task.Overruled}).Draw(t, "verdict"))
	})
	rapid.Check(t, func(r *rapid.T) {
		dir := t.TempDir()
		// One ledger follows the file as it grows, and must agree with a new one.
		following := open(dir, "own")
		approvedOnce, landed, rejectedBy := false, false, map[string]bool{}
		for _, a := range rapid.SliceOfN(acts, 1, 6).Draw(r, "acts") {
			must(r, open(dir, a.project).Append(t.Context(), a.entry))
			approves := a.entry.Opinion.Verdict.Approves()
			approvedOnce = approvedOnce || approves
			if a.entry.Kind == approval.Finished {
				landed = landed || approves
			} else if approves || a.entry.Opinion.Verdict == task.RequestChanges && a.entry.Mode != task.Advisory {
				rejectedBy[a.project] = !approves && (!landed || rejectedBy[a.project])
			}
			got := outcome(r, following, approval.Policy{Gate: task.Block})
			if got == "granted" && (!approvedOnce || rejectedBy["other"] || rejectedBy["own"]) {
				r.Fatal("granted without an approval, or over a rejection that stands")
			}
			if fresh := outcome(r, open(dir, "own"), approval.Policy{Gate: task.Block}); got != fresh {
				r.Fatalf("an open ledger says %s, and a new one %s", got, fresh)
			}
		}
	})
}

func TestAHalfWrittenEntryCountsForNothing(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "approvals.jsonl")
	must(t, open(dir, "own").Append(t.Context(), judged("own", task.Fix, task.Approve).entry))
	whole, err := os.ReadFile(path)
	must(t, err)
	for _, size := range []int{1, len(whole) / 2, len(whole) - 1} {
		must(t, os.WriteFile(path, whole[:size], 0o600))
		ledger := open(dir, "own")
		before := outcome(t, ledger, approval.Policy{Gate: task.Block})
		must(t, ledger.Append(t.Context(), judged("own", task.Fix, task.RequestChanges).entry))
		if after := outcome(t, ledger, approval.Policy{Gate: task.Block}); before != "unreviewed" || after != "rejected" {
			t.Errorf("with %d bytes: %s, and after a rejection %s", size, before, after)
		}
	}
}

func TestADamagedLedgerGrantsNothing(t *testing.T) {
	for _, content := range []string{"{oops\n", `{"kind":"newer"}` + "\n"} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "approvals.jsonl"), []byte(content), 0o600))
		grant, err := open(dir, "own").Authorize(commit, nil, approval.Policy{Origin: approval.ByAgent})
		if grant.Covers(commit) || err == nil || !strings.Contains(err.Error(), "approvals.jsonl is damaged") {
			t.Errorf("with %q the error is %v", content, err)
		}
	}
}

func TestProjectsAppendSideBySide(t *testing.T) {
	dir := t.TempDir()
	var commits []git.OID
	var writers sync.WaitGroup
	for i := range 40 {
		own := git.OID(fmt.Sprintf("%040d", i))
		commits = append(commits, own)
		writers.Go(func() {
			if err := open(dir, fmt.Sprint(i)).Append(t.Context(), approval.Completion(1, nil, []git.OID{own})); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if lost, err := open(dir, "own").Unfinished(commits); err != nil || len(lost) > 0 {
		t.Errorf("lost %v (%v)", lost, err)
	}
}

func TestAStoppedCommitGetsNoGrantUntilItIsCleared(t *testing.T) {
	dir, commits := t.TempDir(), []git.OID{commit}
	own, other := open(dir, "own"), open(dir, "other")
	stop := approval.Entry{Kind: approval.Stopped, Task: 1, Guard: task.Secret, Commits: commits}
	must(t, own.Append(t.Context(), stop, judged("own", task.Block, task.Approve).entry))
	for _, origin := range []approval.Origin{approval.ByAgent, approval.ByBelay, approval.ByPerson} {
		_, err := other.Authorize(commit, commits, approval.Policy{Origin: origin})
		if refusal, ok := errors.AsType[*approval.Refusal](err); !ok || refusal.Cause != approval.Guarded {
			t.Errorf("the origin %d got %v", origin, err)
		}
	}
	stands := func(l *approval.Ledger, except task.ID, want string) {
		t.Helper()
		stops, excused, err := l.Stops(except)
		if got := fmt.Sprint(len(stops), len(excused), err); got != want {
			t.Errorf("the stops and the excuses are %s, want %s", got, want)
		}
	}
	stands(own, 1, "0 0 <nil>")
	stands(own, 2, "1 0 <nil>")
	stands(other, 1, "1 0 <nil>")
	must(t, own.Clear(t.Context(), 1, commits))
	stands(other, 1, "0 0 <nil>")
	must(t, own.Excuse(t.Context(), 1, commits, "a person", "It is a fixture."))
	stands(other, 1, "0 1 <nil>")
}
