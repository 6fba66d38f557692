package e2e

import "testing"

func TestVerdictRetryAfterAnOutage(t *testing.T) {
	s := newTrial(t, "fix", pushesWork, "outage", "sleep 60", "reject", "approve")
	s.ends(1, "belay run", `(?s)out of quota.*belay review retry 1`)
	s.ends(1, "belay config set review.timeout 1s; belay review retry 1", `review\.timeout`)
	s.stands(standing{"failed", "review_unavailable", 1})
	s.ends(1, "belay config set review.timeout 1m; belay review retry 1", "flaw 3")
	s.stands(standing{"failed", "review_rejected", 1})
	s.unpublished()
	s.sh("belay review retry 1")
	s.stands(standing{"done", "", 1})
	s.called("agent review review review review")
	s.shows("cat ../review.4", `(?s)final message.*TASK_DONE.*\+work 1\.1\.1`)
	s.published("HEAD")
	s.ends(1, "belay review retry 1", "task 1 is done")
}

func TestVerdictRetryRepeatsOnlyTheDelivery(t *testing.T) {
	s := newTrial(t, "fix", pushesWork, "approve")
	s.refuseAtRemote()
	s.ends(1, "belay task add Next --depends-on 1; belay run", `(?s)main to origin.*closed for the night.*waits for 1`)
	s.ends(1, "belay review approve 1 --reason fine", "no verdict to overrule")
	s.ends(1, "belay review retry 1", "not_delivered")
	s.unpublished()
	s.sh("touch ../open; belay review retry 1")
	s.stands(standing{"done", "", 1})
	s.called("agent review")
	s.published("HEAD")
	s.reviewedOnce()
}

func TestVerdictIsOverruledAtTheCap(t *testing.T) {
	s := newTrial(t, "fix", pushesWork, "reject")
	s.ends(1, "belay run", "review_rejected")
	s.called("agent review agent review agent review")
	s.shows("belay task show 1", `(?s)belay review approve 1.*Rounds: +3.*flaw 3`)
	s.unpublished()
	s.sh("belay review approve 1 --reason 'only taste'")
	s.stands(standing{"done", "", 1})
	s.called("agent review agent review agent review")
	s.published("HEAD")
	s.reviewIs(map[string]string{"verdict": `"overruled"`, "rounds": "3", "overrule": `.*"reason": "only taste".*"of": "request_changes".*`})
	s.shows("belay task show 1", `Overruled: +request_changes, by .+: only taste`)
	s.shows("belay events", `review .*approved by a person.*only taste`)
}

func TestVerdictIsOverruled(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ before, script, answer string }{
		"outage":       {"true", pushesWork, "outage"},
		"oversize":     {"belay config set review.max_size 10", pushesWork, "approve"},
		"gate off":     {"true", pushesWork, "reject"},
		"branch gone":  {"true", `git switch -qc side; git commit -q --allow-empty -m work; git push origin side:main || true; git switch -q main; git merge -q side; git branch -qD side`, "reject"},
		"pushed by id": {"true", `git commit -q --allow-empty -m work; git push origin $(git rev-parse HEAD):main || true`, "reject"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTrial(t, "block", tt.script, tt.answer)
			s.ends(1, tt.before+"; belay run", "belay published nothing")
			if name == "gate off" {
				s.sh("belay review gate --disable")
			}
			s.sh("belay review approve 1 --reason 'I read it'")
			s.published("HEAD")
		})
	}
}

func TestVerdictRetryAndApproveRefuse(t *testing.T) {
	s := newTrial(t, "block", pushesWork, "reject")
	both := func(code int, id, pattern string) {
		t.Helper()
		s.ends(code, "belay review retry "+id, pattern)
		s.ends(code, "belay review approve --reason fine "+id, pattern)
	}
	both(1, "1", "task 1 is pending")
	both(2, "7", "no task 7")
	both(2, "one", "not a task id")
	s.ends(1, "belay run", "review_rejected")
	s.ends(2, "belay review approve 1", "needs a reason")
	s.ends(2, "belay review approve 1 --reason ' '", "needs a reason")
	s.sh("git switch -qc other")
	both(1, "1", "git switch main")
	s.sh("git switch -q main; git reset -q --hard HEAD~")
	both(1, "1", "no longer on this branch")
	s.sh("git reset -q --hard other; git commit -q --allow-empty -m mine")
	s.ends(1, "belay review approve 1 --reason fine", "changed since its review")
	s.stands(standing{"failed", "review_rejected", 1})
	s.called("agent review")
	s.unpublished()

	s.ends(1, `belay require-check 'echo check >>"$WORK/calls"'; belay review retry 1`, "review_rejected")
	s.called("agent review check review")
	s.sh("belay review approve 1 --reason fine")
	s.published("HEAD")
}

func TestVerdictIsNotTheAgentsToGive(t *testing.T) {
	const tries = `for args in 'approve 1 --reason mine' 'retry 1' 'gate --disable' 'gate --mode advisory' 'gate --command true'; do ` +
		`belay review $args 2>>"$WORK/refusals" >&2 || true; done`
	s := newTrial(t, "block", pushesOnce+`; if [ $BELAY_TASK_ID = 2 ]; then `+tries+`; fi`, tries+"; reject")
	s.ends(1, "belay task add Next; belay run --keep-going", "review_rejected")
	s.prints(`grep -c 'inside a task' ../refusals`, "15\n")
	s.shows("belay review gate", `(?s)Review gate: +on.*reviewer.*block`)
	s.unpublished()
}
