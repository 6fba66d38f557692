package task

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestRetry(t *testing.T) {
	usual := Policy{MaxFailures: 3, RetryWait: time.Second}
	keepGoing, attended, impatient := usual, usual, usual
	keepGoing.KeepGoing, attended.Attended, impatient.MaxFailures = true, true, 1
	uncommitted, outage, died := Ending{Reason: UncommittedWork}, Ending{Reason: ProviderUnavailable}, Ending{Reason: AgentExited, Recoverable: true}
	times := func(n int, e Ending) []Ending { return slices.Repeat([]Ending{e}, n) }
	for name, tt := range map[string]struct {
		policy  Policy
		endings []Ending
		want    string
	}{
		"done":                         {usual, []Ending{{}}, "go"},
		"failed":                       {usual, []Ending{{Reason: CheckFailed}}, "go"},
		"uncommitted thrice":           {usual, times(3, uncommitted), "go+1s go+1s pause"},
		"and again with keep-going":    {keepGoing, times(4, uncommitted), "go+1s go+1s postpone go+1s"},
		"a failure ends the streak":    {usual, []Ending{uncommitted, uncommitted, {Reason: TimedOut}, uncommitted}, "go+1s go+1s go go+1s"},
		"an outage does not":           {usual, []Ending{uncommitted, uncommitted, outage, {Reason: UnfinishedTurn}}, "go+1s go+1s go+1s pause"},
		"committing is impossible":     {keepGoing, []Ending{{Reason: UncommittedWork, NeedsPerson: true}}, "pause"},
		"only the user's may be left":  {usual, []Ending{{Reason: UncommittedWork, OnlyUnattributed: true}}, "pause"},
		"outages double the wait":      {impatient, times(4, outage), "go+1s go+2s go+4s pause"},
		"up to a bound":                {usual, times(8, outage), "go+1s go+2s go+4s go+8s go+16s go+32s go+1m4s go+1m4s"},
		"an answer resets the wait":    {usual, []Ending{outage, outage, uncommitted, outage}, "go+1s go+2s go+1s go+1s"},
		"a limit is waited out":        {impatient, times(5, Ending{Reason: ProviderUnavailable, ResetIn: time.Hour}), "go+1h0m0s go+1h0m0s go+1h0m0s go+1h0m0s go+1h0m0s"},
		"a bad login is not":           {usual, []Ending{{Reason: ProviderUnavailable, NeedsPerson: true}}, "pause"},
		"the cost limit":               {keepGoing, []Ending{{Reason: CostLimit}}, "pause"},
		"an agent that keeps dying":    {usual, times(3, died), "keep+1s keep+1s go"},
		"a session is never run again": {attended, []Ending{uncommitted, died}, "postpone postpone"},
	} {
		var streak Streak
		var got []string
		for _, ending := range tt.endings {
			exhausted := streak.Exhausted(ending, tt.policy)
			var next Next
			var wait time.Duration
			streak, next, wait = Retry(streak, ending, tt.policy)
			got = append(got, strings.TrimSuffix(fmt.Sprint([]string{"go", "keep", "postpone", "pause"}[next], "+", wait), "+0s"))
			// The decision on the left work is opened by the one, and must agree with the other.
			if givesUp := ending.aborted() && next != GoOn && !tt.policy.Attended; exhausted != givesUp {
				t.Errorf("%s: Exhausted is %t where Retry gives up: %t", name, exhausted, givesUp)
			}
		}
		if strings.Join(got, " ") != tt.want {
			t.Errorf("%s: got %s, want %s", name, got, tt.want)
		}
	}
}
