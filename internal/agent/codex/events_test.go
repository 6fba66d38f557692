package codex

import (
	"testing"
	"time"

	"github.com/belay-run/belay/internal/agent"
)

func TestFailuresAreSortedByTheirWords(t *testing.T) {
	for message, want := range map[string]agent.FailureKind{
		"The requested model 'x' does not exist.":                                              agent.BadSetup,
		`{"detail":"The 'x' model is not supported when using Codex with a ChatGPT account."}`: agent.BadSetup,
		"To use Codex with your ChatGPT plan, upgrade to Plus":                                 agent.BadSetup,
		"Quota exceeded. Check your plan and billing details.":                                 agent.NoCredit,
		"Your workspace is out of credits. Add credits to continue.":                           agent.NoCredit,
		"You hit your spend cap set in your workspace. Increase your spend cap to continue.":   agent.NoCredit,
		"rate limit exceeded: Please try again in 11s.":                                        agent.UsageLimit,
		"Selected model is at capacity. Please try a different model.":                         agent.Outage,
		"unexpected status 403 Forbidden: the request timed out":                               agent.BadLogin,
		"something new": agent.Crash,
	} {
		if got := failure(message, time.Now()).Kind; got != want {
			t.Errorf("%q is %s, want %s", message, got, want)
		}
	}
}

func TestAResetIsLocalAndRoundedUp(t *testing.T) {
	zone := time.FixedZone("east", 2*60*60)
	now := time.Date(2030, time.March, 1, 9, 0, 0, 0, zone)
	for ending, want := range map[string]time.Time{
		"Try again at 3:04 PM.":                   time.Date(2030, time.March, 1, 15, 5, 0, 0, zone),
		"or try again at Mar 2nd, 2030 12:30 AM.": time.Date(2030, time.March, 2, 0, 31, 0, 0, zone),
		"Try again later.":                        {},
	} {
		if got := failure("You’ve hit your usage limit. "+ending, now); got.Kind != agent.UsageLimit || !got.ResetAt.Equal(want) {
			t.Errorf("%q: %+v, want a reset at %s", ending, got, want)
		}
	}
}
