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
	keepGoing, attended := usual, usual
	keepGoing.KeepGoing, attended.Attended = true, true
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
		"an outage does not":           {usual, []Ending{uncommitted, uncommitted, outage, {Reason: UnfinishedTurn}}, "go+1s go+1s go pause"},
		"committing is impossible":     {keepGoing, []Ending{{Reason: UncommittedWork, NeedsPerson: true}}, "pause"},
		"only the user's may be left":  {usual, []Ending{{Reason: UncommittedWork, OnlyUnattributed: true}}, "pause"},
		"a share of the limit":         {usual, []Ending{{Reason: CostLimit, SpentShare: true}}, "go"},
		"a bad login":                  {usual, []Ending{{Reason: ProviderUnavailable, NeedsPerson: true}}, "pause"},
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

func TestAnOutageIsWaitedOut(t *testing.T) {
	now := time.Date(2030, time.March, 1, 0, 0, 0, 0, time.UTC)
	waits := func(maxFailures, tries int, resetIn time.Duration) (got string) {
		var o Outage
		for at := now; tries > 0 && !o.GivenUp; at, tries = o.Until, tries-1 {
			o = o.After(at, at.Add(resetIn), false, Policy{MaxFailures: maxFailures, RetryWait: time.Second})
			got += fmt.Sprint(o.Until.Sub(at), " ")
		}
		return got + fmt.Sprint(o.GivenUp)
	}
	for got, want := range map[string]string{
		waits(1, 9, 0):          "1s 2s 4s 8s true",
		waits(3, 9, -time.Hour): "1s 2s 4s 8s 16s 32s 1m4s 1m4s 1m4s false",
		waits(1, 5, time.Hour):  "1h0m0s 1h0m0s 1h0m0s 1h0m0s 1h0m0s false",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	going := Outage{Until: now.Add(time.Minute), Tries: 2}
	if got := going.After(now, time.Time{}, false, Policy{MaxFailures: 1}); got != going {
		t.Errorf("a second task in the same outage makes it %+v", got)
	}
	if got := (Outage{Tries: 99}).After(now, time.Time{}, false, Policy{MaxFailures: 1, HasDeadline: true}); got.GivenUp || got.Until.Sub(now) != time.Minute {
		t.Errorf("before a deadline it becomes %+v", got)
	}
	if got := going.After(now, time.Time{}, true, Policy{MaxFailures: 3}); !got.GivenUp {
		t.Errorf("a refusal makes it %+v", got)
	}
}

func TestFirstAvailable(t *testing.T) {
	now := time.Now()
	in := func(d time.Duration) Outage { return Outage{Until: now.Add(d)} }
	for name, tt := range map[string]struct {
		outages      []Outage
		failed, want int
	}{
		"the first comes first":               {[]Outage{{}, {}}, -1, 0},
		"the fallback during its outage":      {[]Outage{in(time.Hour), {}}, -1, 1},
		"the first after its reset":           {[]Outage{in(-time.Second), {}}, -1, 0},
		"the fallback with no wait at all":    {[]Outage{in(0), {}}, 0, 1},
		"the same again if the other is down": {[]Outage{in(0), in(time.Hour)}, 0, 0},
		"the sooner of two":                   {[]Outage{in(time.Hour), in(time.Minute)}, 1, 1},
	} {
		if got := FirstAvailable(now, tt.outages, tt.failed); got != tt.want {
			t.Errorf("%s: got %d", name, got)
		}
	}
}

func TestBreaker(t *testing.T) {
	exited := func(why string) Result { return Result{Title: "Add a parser", Reason: AgentExited, Why: why} }
	same, changed := exited("no seat"), Result{Reason: AgentExited, Why: "no seat", Changed: true}
	for name, tt := range map[string]struct {
		results []Result
		want    string
	}{
		"three alike":               {[]Result{same, same, same}, "[] [] [1 2 3]"},
		"and those still running":   {[]Result{same, same, same, {}, same}, "[] [] [1 2 3] [] [1 2 3 5]"},
		"ids and titles aside":      {[]Result{exited("no seat (req_1a)"), exited("exit 1: Working\nno seat (req_abcdefghijkl)"), exited("no seat Add a parser")}, "[] [] [1 2 3]"},
		"a task that is done":       {[]Result{same, same, {}, same}, "[] [] [] []"},
		"one that changed a thing":  {[]Result{same, changed, same, same}, "[] [] [] []"},
		"other words":               {[]Result{same, exited("no spec"), same}, "[] [] []"},
		"a reviewer that is broken": {slices.Repeat([]Result{{Reason: ReviewUnavailable, Changed: true, Inherited: true}}, 3), "[] [] [1 2 3]"},
		"an agent that means it":    {slices.Repeat([]Result{{Reason: AgentFailed, Again: true}}, 3), "[] [] []"},
		"questions are their own":   {slices.Repeat([]Result{{Reason: NeedsInput}}, 3), "[] [] []"},
	} {
		var b Breaker
		var got []string
		for i, r := range tt.results {
			r.ID = ID(i + 1)
			got = append(got, fmt.Sprint(b.Note(r)))
		}
		if strings.Join(got, " ") != tt.want {
			t.Errorf("%s: got %s, want %s", name, got, tt.want)
		}
	}
}
