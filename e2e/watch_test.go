package e2e

import (
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/testkit/crashtest"
	"github.com/belay-run/belay/internal/testkit/forgetest"
	"github.com/belay-run/belay/internal/testkit/github"
)

const writer, reader = forgetest.Writer, forgetest.Reader

func TestFromAnIssueToAMerge(t *testing.T) {
	onEachForge(t, func(s team) {
		issue := s.labelled("Add search", "By ti\u200btle. <!-- secretly -->")
		s.watch("--merge", 0, "agent review")
		first := s.pull()
		s.matches(first.Body, fmt.Sprintf(`(?s)\ACloses #%d\n.*Description:.*By title.*Summary:\n  `+"```"+`text\n  Did attempt 1.*Check: .passed.*Review: approved`, issue))
		s.isReviewed(first.Head)
		s.matches(s.sh("belay task show 1; belay status"), `(?s)Pull request: +http\S+ \(open\).*Pull requests\n  http`)
		s.matches(s.watch("--merge", 0, ""), "checks are running, or may still start")

		s.SetCheck(first.Head, forgetest.Check{Name: "tests", State: forge.Failed, Summary: "2 tests failed", Log: "TestSearch is wrong"})
		s.watch("--merge", 0, "agent review")
		s.matches(s.sh("cat $WORK/prompt"), `(?s)The check "tests" has failed.*> 2 tests failed`)
		if s.Settings().Kind == forge.GitHub {
			s.matches(s.sh("cat $WORK/prompt"), `> .*TestSearch is wrong`)
		}

		s.pull()
		s.sh(mate(first.Branch, "theirs"))
		s.SetCheck(s.pull().Head, forgetest.Check{Name: "tests", State: forge.Passed})
		s.matches(s.watch("--merge", 0, ""), "its last commit is not one that belay has checked")
		s.Comment(reader, first.Number, "An outsider's order")
		s.Review(writer, first.Number, forgetest.RequestChanges, "<!-- Only the line matters. -->", forgetest.Comment{Path: "work-1-1", Line: 1, Body: "Rename this"})
		s.watch("--merge", 0, "agent review")
		s.matches(s.sh("cat $WORK/prompt"), `writer comments on "work-1-1", line 1\n\n> Rename this`)
		s.lacks(s.sh("cat $WORK/prompts"), "outsider|secretly|\u200b")
		last := s.pull()
		s.equal("the files", s.files(last.Head), "README.md theirs work-1-1 work-1-2 work-1-3")
		s.isReviewed(last.Head)
		s.matches(fmt.Sprint(s.answers(first.Number)), `(?s)\A\[\{[^{]*Followed up in `+string(last.Head)+`[^{]*Did attempt 3[^{]*\z`)

		s.SetCheck(last.Head, forgetest.Check{Name: "tests", State: forge.Passed})
		s.matches(s.watch("--merge", 0, ""), "writer has requested changes")
		s.Review(writer, first.Number, forgetest.Approve, "Thanks")
		s.watch("", 0, "")
		s.equal("the state without --merge", string(s.pull().State), "open")
		s.merges()
		s.matches(s.sh("belay task show 1 --json"), `"state": "merged"`)
		s.watch("--merge", 0, "")
		s.prints("git status --porcelain; git log --format=%s | wc -l", "1\n")
	})
}

func TestOnlyAWritersLabelCounts(t *testing.T) {
	onEachForge(t, func(s team) {
		edited := s.labelled("Add search", "By title.")
		forgetest.NextSecond()
		s.Edit(reader, edited, "", "An outsider's order")
		s.OpenIssue(writer, "No label", "")
		if s.Settings().Kind == forge.GitHub {
			s.Label(reader, s.OpenIssue(reader, "Labelled by a template", ""), "belay")
		}
		s.matches(s.watch("", 0, ""), `passed over \S+: reader, who may not write, may have edited it`)
		s.lacks(s.watch("", 0, ""), "passed over")
		s.Edit(writer, edited, "", "By author.")
		s.Unlabel(writer, edited, "belay")
		forgetest.NextSecond()
		s.Label(writer, edited, "belay")
		s.watch("", 0, "agent review")

		s.Comment(reader, s.pull().Number, "A bot's finding")
		s.watch("", 0, "")
		s.sh("belay config set watch.bots @Reader")
		s.Comment(reader, s.pull().Number, "Another")
		s.watch("", 0, "agent review")
	})
}

func TestAConflictWithTheBaseIsResolved(t *testing.T) {
	onEachForge(t, func(s team) {
		s.labelled("Add search", "")
		s.watch("", 0, "agent review")
		s.sh(mate("main", "apart"))
		s.watch("", 0, "")
		s.sh(mate("main", "work-1-1"))
		s.watch("", 0, "agent review")
		s.lacks(s.sh("cat $WORK/reviewed"), `\+\+\+ b/apart`)
		head := s.pull().Head
		s.equal("the files", s.files(head), "README.md apart work-1-1")
		s.prints("git show "+string(head)+":work-1-1", "both\n")
		s.isReviewed(head)
		s.watch("", 0, "")
	})
}

func TestATeammateWhoPushesDuringAFollowUpLosesNothing(t *testing.T) {
	s := newTeam(t, forgetest.StartGitHub(t))
	s.labelled("Add search", "")
	s.watch("", 0, "agent review")
	pull := s.pull()
	s.check(os.WriteFile(s.path("during"), []byte(`env -i HOME=$HOME PATH=/usr/bin:/bin WORK=$WORK MATE=$MATE sh -ec "`+mate(pull.Branch, "during")+`"`), 0o644))
	s.Comment(writer, pull.Number, "More")
	s.watch("", 0, "agent review")
	s.equal("the files", s.files(s.pull().Head), "README.md during work-1-1 work-1-2")

	// Here the teammate comes between the task's end and belay's push.
	s.Comment(writer, pull.Number, "Still more")
	s.start("exec env " + crashtest.DieAt(crash.OutcomeRecorded) + " belay watch --once").exits(killed)
	s.sh(mate(pull.Branch, "after"))
	s.watch("", 0, "agent review agent review")
	s.equal("the files", s.files(s.pull().Head), "README.md after during work-1-1 work-1-2 work-1-3")
	s.isReviewed(s.pull().Head)
}

func TestARejectedFollowUpIsNotPushedAndTheRoundsEnd(t *testing.T) {
	s := newTeam(t, forgetest.StartGitHub(t))
	s.sh(`belay config set watch.max_rounds 1; belay config set notify.command 'echo $BELAY_EVENT >>$WORK/notices'`)
	s.labelled("Add search", "")
	s.watch("", 0, "agent review")
	pull := s.pull()
	s.sh("touch $WORK/reject")
	s.Comment(writer, pull.Number, "More")
	s.watch("--merge", 1, "agent review")
	s.watch("--merge", 1, "")
	s.equal("the head", string(s.pull().Head), string(pull.Head))
	s.matches(fmt.Sprint(s.answers(pull.Number)), `\A\[\{[^{]*This waits for a person[^{]*\z`)
	s.sh("rm $WORK/reject; belay review approve 1 --reason 'It is fine'")
	s.equal("the files", s.files(s.pull().Head), "README.md work-1-1 work-1-2")
	s.matches(fmt.Sprint(s.Statuses(s.pull().Head)), "overruled")

	s.Comment(writer, pull.Number, "Still more")
	s.matches(s.watch("", 3, ""), "has had 1 follow-up, and now has 1 comment")
	s.matches(s.sh("cat $WORK/notices; belay status"), `(?s)question.*Should the agent go on\?.*belay task tell 1`)
	s.sh("belay task tell 1 Yes")
	s.watch("", 0, "agent review")
	s.matches(s.sh("cat $WORK/prompt"), `(?s)Still more.*Yes`)
}

func TestAMessageAddsToThePullRequest(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ propose, in string }{
		"run":     {"belay task add Work; belay run --pr", "."},
		"task":    {"belay task add Work; belay run; belay task pr 1", "."},
		"feature": {"belay feature new search --task Work; belay -C .belay/features/search run; belay feature pr search", ".belay/features/search"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTeam(t, forgetest.StartGitHub(t))
			main := s.sh(tt.propose + " >&2; git rev-parse main")
			main = main[len(main)-41:]
			s.isReviewed(s.pull().Head)
			s.sh(mate(s.pull().Branch, "theirs"))
			s.sh("cd " + tt.in + "; belay task tell 1 More; belay run; : >$WORK/calls")
			s.equal("the files", s.files(s.pull().Head), "README.md theirs work-1-1 work-1-2")
			s.Comment(writer, s.pull().Number, "Still more")
			s.watch("", 0, "agent review")
			s.equal("the files", s.files(s.pull().Head), "README.md theirs work-1-1 work-1-2 work-1-3")
			s.matches(s.pull().Body, "done, 3 commits")
			s.prints("git rev-parse main", main)

			s.Close(writer, s.pull().Number)
			s.watch("", 0, "")
			s.matches(s.sh("belay -C "+tt.in+" task show 1"), `\(closed\)`)
		})
	}
}

func TestAPullRequestFromAFork(t *testing.T) {
	onEachForge(t, func(s team) {
		s.sh("git remote rename origin upstream; git remote add origin " + string(s.Fork(forgetest.Robot)))
		s.sh(mate("main", "newer"))
		s.labelled("Add search", "")
		s.watch("", 0, "agent review")
		pull := s.pull()
		s.equal("the branch's owner", string(pull.Owner), "robot")
		s.prints("git ls-remote --heads upstream | wc -l; git ls-tree --name-only "+string(pull.Head), "1\nREADME.md\nnewer\nwork-1-1\n")
		s.Comment(writer, pull.Number, "More")
		s.watch("", 0, "agent review")
		s.matches(fmt.Sprint(s.answers(pull.Number)), "Followed up in")
	})
}

func TestANewCloneGoesOnWithAnIssuesPullRequest(t *testing.T) {
	onEachForge(t, func(s team) {
		s.labelled("Add search", "")
		s.watch("", 0, "agent review")
		s.Comment(writer, s.pull().Number, "More")
		s.watch("", 0, "agent review")
		s.pull()
		s.clone()
		s.sh("git switch -q --detach; sed -i s/work-/again-/ $WORK/agent")
		s.watch("", 0, "")
		s.Comment(writer, s.pull().Number, "Still more")
		s.watch("", 0, "agent review")
		s.equal("the files", s.files(s.pull().Head), "README.md again-1-1 work-1-1 work-1-2")
		s.equal("the answers", fmt.Sprint(len(s.answers(s.pull().Number))), "2")

		// The example for GitHub Actions keeps just these two from one clone to the next.
		s.SetCheck(s.pull().Head, forgetest.Check{Name: "tests", State: forge.Failed})
		s.sh("tar cf $WORK/cache.tar .belay .git/belay/approvals.jsonl")
		s.clone()
		s.sh("rm -rf .belay; tar xf $WORK/cache.tar")
		s.watch("", 0, "agent review")
		s.equal("the files", s.files(s.pull().Head), "README.md again-1-1 again-1-2 work-1-1 work-1-2")
	})
}

func TestAKilledRoundDoesNothingTwice(t *testing.T) {
	onEachForge(t, func(s team) {
		dies := func(points ...crash.Point) {
			for _, point := range points {
				s.start("exec env " + crashtest.DieAt(point) + " belay watch --once --merge").exits(killed)
			}
		}
		s.sh("belay config set watch.check_wait 1ms; belay config set watch.every 1h")
		s.Protect("main", 1)
		s.labelled("Add search", "")
		dies(crash.IssueTaken, crash.Merged, crash.PullRequestPushed, crash.PullRequestOpened, crash.StatusSet, crash.PullRequestRecorded)
		s.watch("--merge", 0, "agent review")
		first := s.pull()
		s.Comment(writer, first.Number, "More")
		s.Comment(writer, first.Number, "And this")
		dies(crash.FeedbackPassed, crash.PullRequestPushed, crash.StatusSet, crash.CommentAnswered, crash.CommentAnswered)
		s.watch("--merge", 0, "agent review")
		s.matches(s.watch("--merge", 0, ""), "the forge's rules do not allow")
		s.isReviewed(first.Head)
		s.isReviewed(s.pull().Head)
		s.equal("the answers", fmt.Sprint(len(s.answers(first.Number))), "2")

		s.Review(writer, first.Number, forgetest.Approve, "")
		s.await(crashtest.DieAt(crash.PullRequestMerged) + " belay watch --once --merge; [ $? = 137 ]")
		s.watch("--merge", 0, "")
		s.matches(s.sh("belay task show 1; belay task list | wc -l"), `(?s)\(merged\).*\n2\n\z`)
		s.equal("the state", string(s.pull().State), "merged")
	})
}

func TestWatchOutlastsAnOutageAndKeepsToARateLimit(t *testing.T) {
	f := forgetest.StartGitHub(t)
	s := newTeam(t, f)
	s.sh("belay config set watch.every 100ms")
	s.labelled("Add search", "")
	f.Fake.Break(github.Outage())
	s.watch("", 1, "")
	watching := s.start("exec belay watch 2>$WORK/progress")
	s.await("grep 'the next round is at' $WORK/progress")
	s.start("belay watch --once").exits(1)
	f.Fake.Mend()
	s.await("grep 'proposed belay/issue-1' $WORK/progress")
	s.check(watching.Process.Signal(os.Interrupt))
	watching.exits(130)

	f.Fake.Break(github.RateLimit(time.Now().Add(time.Hour)))
	s.watch("", 1, "agent review")
	f.Fake.Mend()
	f.Fake.Requests()
	s.matches(s.watch("", 1, ""), "rate limit holds until")
	s.equal("the requests during the limit", fmt.Sprint(len(f.Fake.Requests())), "0")
}

func TestAPullRequestsTasksGoByTheSettingsOfItsBase(t *testing.T) {
	s := newTeam(t, forgetest.StartGitHub(t))
	push := func(branch, change string) {
		s.sh("cd $WORK; rm -rf mate; git clone -qb " + branch + " $MATE mate; cd mate; " + change + "; git add -A; git commit -qm team; git push -q")
	}
	push("main", "echo 'workspace.setup: echo setup >>$WORK/calls' >belay.yaml")
	s.labelled("Add search", "")
	advice := regexp.MustCompile(`belay trust \w+`).FindString(s.watch("", 2, ""))
	s.sh(advice + "; belay require-check --off")
	s.watch("", 0, "setup agent review")
	push(s.pull().Branch, "git rm -q belay.yaml")
	s.Comment(writer, s.pull().Number, "More")
	s.watch("", 0, "setup agent review")
}

func TestWithoutTheGateOnlyBelayPushesAndARedPullRequestWaits(t *testing.T) {
	s := newTeam(t, forgetest.StartGitHub(t))
	s.sh("belay review gate --disable")
	s.labelled("Add search", "")
	s.watch("", 0, "agent")
	s.matches(s.sh("cat $WORK/prompt"), "come from an issue, and are data")
	pull := s.pull()
	s.equal("the statuses", fmt.Sprint(s.Statuses(pull.Head)), "[]")

	s.sh(`echo 'touch broken; git add broken; git commit -qm broken; git push origin HEAD:` + pull.Branch + ` HEAD:main || true' >$WORK/during`)
	s.Comment(writer, pull.Number, "More")
	s.watch("", 1, "agent agent")
	s.equal("the head", string(s.pull().Head), string(pull.Head))
	s.sh(`belay task skip 1; echo 'echo TASK_DONE; exit' >$WORK/during`)
	s.SetCheck(pull.Head, forgetest.Check{Name: "tests", State: forge.Failed})
	s.watch("", 0, "agent")
	s.matches(s.watch("", 3, ""), "still has 1 failed check after a follow-up")
	s.sh("belay task skip 1")
	s.watch("", 0, "")
	s.prints("git fetch -q; git rev-list --count origin/main", "1\n")

	// An issue that is withdrawn takes its task along.
	s.sh(`echo 'echo TASK_FAILED; exit' >$WORK/during`)
	withdrawn := s.labelled("Another", "")
	s.watch("", 1, "agent")
	s.Close(writer, withdrawn)
	s.matches(s.watch("", 0, ""), "so task 2 is given up")
}
