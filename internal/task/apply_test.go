package task

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

// after returns the state of a new task after events, which must all apply.
func after(t *testing.T, events ...Event) State {
	t.Helper()
	s := State{Status: Pending}
	for _, e := range events {
		var err error
		if s, err = Apply(s, e); err != nil {
			t.Fatalf("after %v: %v", events, err)
		}
	}
	return s
}

var oneRoundEach = Start{Limits: map[Step]int{Check: 1, Guards: 1, Review: 1, Deliver: 1}}

// upTo starts an attempt and passes commit "a" until step is next.
func upTo(step Step, then ...Event) []Event {
	events := []Event{oneRoundEach}
	for _, passed := range Steps() {
		if passed == step {
			break
		}
		events = append(events, Pass{passed, "a"})
	}
	return append(events, then...)
}

// short is a state as the table has it: the step of a running task, and else the outcome.
func short(s State) string {
	if s.Status == InProgress {
		return string(s.Progress.Step)
	}
	return strings.NewReplacer(" (", ":", ")", "").Replace(s.Outcome())
}

func TestEveryEventInEveryState(t *testing.T) {
	states := []struct {
		name   string
		events []Event
	}{
		{"new", nil},
		{"work", upTo(Work)},
		{"check", upTo(Check)},
		{"review", upTo(Review)},
		{"deliver", upTo(Deliver)},
		{"end", upTo(End)},
		{"interrupted", upTo(Deliver, Stop{Interrupted})},
		{"timed out", upTo(Work, Stop{TimedOut})},
		{"rejected", upTo(Review, Stop{ReviewRejected})},
		{"undelivered", upTo(Deliver, Stop{NotDelivered})},
		{"done", upTo(End, Finish{})},
		{"skipped", []Event{Skip{}}},
		{"undone", upTo(Review, Stop{ReviewRejected}, Undo{})},
		{"guards", upTo(Guards)},
		{"waiting", upTo(Guards, Stop{Guarded})},
	}
	// Each row has one word for each state above. "-" is a refusal, and "=" leaves the status and the step as they are.
	table := []struct {
		event Event
		want  string
	}{
		{Start{}, "work - - - - - work - - - - - - - -"},
		{Start{Reopened: true}, "- - - - - - - - work work - - - - work"},
		{Facts{Head: "a"}, "- work - - - - - - - - - - - - -"},
		{Pass{Work, "b"}, "- check - - - - - - - - - - - - -"},
		{Pass{Check, "a"}, "- - guards - = - - - - - - - - - -"},
		{Pass{Review, "a"}, "- - - deliver - - - - - - - - - - -"},
		{Pass{Deliver, "a"}, "- - - - end - - - - - - - - - -"},
		{Pass{End, "a"}, "- - - - - - - - - - - - - - -"},
		{Pass{Check, "b"}, "- - - - - - - - - - - - - - -"},
		{Pass{Review, "b"}, "- - - - - - - - - - - - - - -"},
		{Pass{Deliver, "b"}, "- - - - - - - - - - - - - - -"},
		{Revise{}, "- - work work work - - - - - - - - work -"},
		{Merge{"m"}, "- - - - = - - - - - - - - - -"},
		{Land{"m"}, "- - - - = - - - - - - - - - -"},
		{Finish{}, "- - - - - done - - - - - - - - -"},
		{Finish{NoChanges: true}, "- - - - - done:no_changes - - - - - - - - -"},
		{Stop{CheckFailed}, "- " + strings.Repeat("failed:check_failed ", 5) + "- - - - - - - failed:check_failed -"},
		{Stop{CostLimit}, "- " + strings.Repeat("pending:cost_limit ", 5) + "- - - - - - - pending:cost_limit -"},
		{Stop{}, "- - - - - - - - - - - - - - -"},
		{Stop{NoChanges}, "- - - - - - - - - - - - - - -"},
		{Withdraw{}, "= = = = = = = = = = = = = = ="},
		{Skip{}, strings.Repeat("skipped ", 10) + "- skipped skipped skipped skipped"},
		{Reset{}, "pending - - - - - " + strings.Repeat("pending ", 7) + "- pending"},
		{Accept{}, "done - - - - - " + strings.Repeat("done ", 7) + "- done"},
		{Propose{}, "- - - - - - - - - done - - - - -"},
		{Undo{}, "undone - - - - - " + strings.Repeat("undone ", 6) + "- - undone"},
		{Redo{}, "- - - - - - - - - - - - failed:review_rejected - -"},
		{Pass{Guards, "a"}, "- - - - - - - - - - - - - review -"},
		{Pass{Guards, "b"}, "- - - - - - - - - - - - - - -"},
		{Stop{Guarded}, "- " + strings.Repeat("waiting:guard ", 5) + "- - - - - - - waiting:guard -"},
		{Stop{NeedsInput}, "- " + strings.Repeat("waiting:needs_input ", 5) + "- - - - - - - waiting:needs_input -"},
		{Tell{}, "= = = = = = = " + strings.Repeat("pending ", 6) + "= pending"},
		{Wait{}, "waiting:needs_input - - - - - waiting:needs_input - - - - - - - -"},
		{Steer{}, "- work work work work work - - - - - - - work -"},
		{AskStop{Run: 1}, "pending:stopped = = = = = pending:stopped - - - - - - = -"},
		{Restore{State{Status: Done}}, "done - - - - - " + strings.Repeat("done ", 7) + "- done"},
		{Restore{State{Status: InProgress}}, "- - - - - - - - - - - - - - -"},
	}
	for _, row := range table {
		want := strings.Fields(row.want)
		if len(want) != len(states) {
			t.Fatalf("the row of %#v has %d words, want %d", row.event, len(want), len(states))
		}
		for i, state := range states {
			before := after(t, state.events...)
			next, err := Apply(before, row.event)
			got := short(next)
			if err != nil {
				got = "-"
				if !reflect.DeepEqual(next, before) {
					t.Errorf("%s: the refused %#v has changed the state to %+v", state.name, row.event, next)
				}
			} else if want[i] == "=" && got == short(before) {
				got = "="
			}
			if got != want[i] {
				t.Errorf("%s + %#v = %s, want %s", state.name, row.event, got, want[i])
			}
		}
	}
}

func TestAMergeKeepsTheApprovalAndNeedsTheCheckAgain(t *testing.T) {
	s := after(t, upTo(Deliver, Merge{"m"})...)
	if !s.Approved() || s.HasPassed(Check) {
		t.Errorf("after a merge: approved %t, checked %t", s.Approved(), s.HasPassed(Check))
	}
	if _, err := Apply(s, Pass{Deliver, "m"}); err == nil {
		t.Error("a merge was delivered unchecked")
	}
	after(t, upTo(Deliver, Merge{"m"}, Pass{Check, "m"}, Pass{Deliver, "m"}, Finish{})...)
	after(t, upTo(Deliver, Land{"m"}, Pass{Deliver, "m"}, Finish{})...)
}

func TestOnlyAnInterruptionOrAReopeningKeepsAnApproval(t *testing.T) {
	for _, tt := range []struct {
		events []Event
		kept   bool
	}{
		{[]Event{Stop{Interrupted}, Start{}}, true},
		{[]Event{Stop{NotDelivered}, Start{Reopened: true}}, true},
		{[]Event{Stop{Interrupted}, Reset{}, Start{}}, false},
		{[]Event{Stop{NotDelivered}, Reset{}, Start{}}, false},
		{[]Event{Stop{Interrupted}, Withdraw{}, Start{}}, false},
		{[]Event{Revise{}, Stop{Interrupted}, Start{}}, false},
		{[]Event{Revise{}, Pass{Work, "a"}}, false},
		{[]Event{Stop{NotDelivered}, Accept{}}, false},
		{[]Event{Steer{}, Stop{Interrupted}, Start{}}, false},
		{[]Event{Stop{Interrupted}, Tell{}, Start{}}, false},
		{[]Event{Pass{Deliver, "a"}, Finish{}, Tell{}, Start{}}, false},
	} {
		if got := after(t, upTo(Deliver, tt.events...)...).Approved(); got != tt.kept {
			t.Errorf("after %#v the approval is kept: %t, want %t", tt.events, got, tt.kept)
		}
	}
}

func TestEachFailureOfTheCheckHasRoundsOfItsOwn(t *testing.T) {
	again := []Event{Revise{}, Pass{Work, "a"}}
	if s := after(t, upTo(Check, again...)...); s.MayRevise(Check) {
		t.Error("the check may send the work back past its limit")
	}
	s := after(t, upTo(Check, append(again, Pass{Check, "a"}, Pass{Guards, "a"}, Revise{}, Pass{Work, "b"})...)...)
	if !s.MayRevise(Check) || s.MayRevise(Review) {
		t.Errorf("after a pass of the check and a round of the review, the rounds are %v", s.Progress.Rounds)
	}
}

func TestResume(t *testing.T) {
	interrupted := upTo(Deliver, Stop{Interrupted}, Start{})
	undelivered := upTo(Deliver, Stop{NotDelivered}, Start{Reopened: true})
	rejected := upTo(Review, Stop{ReviewRejected}, Start{Reopened: true})
	for name, tt := range map[string]struct {
		events []Event
		facts  Facts
		want   string
	}{
		"an approval is carried out":               {interrupted, Facts{Head: "a"}, "deliver a"},
		"later commits are left out":               {interrupted, Facts{Head: "b", Moved: true}, "deliver a"},
		"rewritten work is checked again":          {interrupted, Facts{Head: "b", Moved: true, Lost: true, Complete: true}, "check b"},
		"dropped work is done again":               {interrupted, Facts{Head: "b", Moved: true, Lost: true}, "work a"},
		"a stricter gate voids the approval":       {interrupted, Facts{Head: "a", Outdated: true, Complete: true}, "check a"},
		"only the agent repeats a dropped push":    {interrupted, Facts{Head: "a", Dropped: true, Complete: true}, "work a"},
		"a review that was cut off needs no agent": {upTo(Review, Stop{Interrupted}, Start{}), Facts{Head: "a", Complete: true}, "check a"},
		"nor does one at the run's limit":          {upTo(Review, Stop{CostLimit}, Start{}), Facts{Head: "a", Complete: true}, "check a"},
		"unless the work has changed":              {upTo(Review, Stop{Interrupted}, Start{}), Facts{Head: "b", Complete: true}, "work a"},
		"unchecked work goes to the agent":         {upTo(Check, Stop{Interrupted}, Start{}), Facts{Head: "a", Complete: true}, "work a"},
		"a retry repeats only the delivery":        {undelivered, Facts{Reopened: true, Head: "a"}, "deliver a"},
		"a retry takes later commits in":           {undelivered, Facts{Reopened: true, Head: "b", Moved: true}, "check b"},
		"a blocked push needs another review":      {undelivered, Facts{Reopened: true, Head: "a", Blocked: true}, "guards a"},
		"a retry does not repeat the check":        {rejected, Facts{Reopened: true, Head: "a"}, "guards a"},
		"a retry repeats the guards that stopped":  {upTo(Guards, Stop{Guarded}, Start{Reopened: true}), Facts{Reopened: true, Head: "a"}, "guards a"},
		"a person's fix is checked first":          {rejected, Facts{Reopened: true, Head: "b", Moved: true}, "check b"},
		"a retry never wakes the agent":            {rejected, Facts{Reopened: true, Head: "b", Moved: true, Lost: true}, "check b"},
		"an unchecked merge is not only reviewed":  {upTo(Deliver, Merge{"m"}, Withdraw{}, Stop{NotDelivered}, Start{Reopened: true}), Facts{Reopened: true, Head: "m"}, "check m"},
	} {
		s := Resume(after(t, tt.events...), tt.facts)
		if got := fmt.Sprint(s.Progress.Step, " ", s.Progress.Candidate); got != tt.want || s.Approved() != (s.Progress.Step == Deliver) {
			t.Errorf("%s: it resumes at %s, approved %t; want %s", name, got, s.Approved(), tt.want)
		}
	}
}

func TestAnUncheckedMergeIsNotProposed(t *testing.T) {
	if s := after(t, upTo(Deliver, Merge{"m"}, Stop{NotDelivered}, Propose{})...); s.Status != Done || s.Progress.Candidate != "a" {
		t.Errorf("the task is %s at %s, want done at the commit that was checked", s.Outcome(), s.Progress.Candidate)
	}
}

func TestAFollowUpThatIsGivenUpLeavesTheTaskDone(t *testing.T) {
	told := []Event{Finish{}, Tell{}}
	nothing := []Event{Start{}, Pass{Work, "a"}, Pass{Check, "a"}, Pass{Guards, "a"}, Pass{Review, "a"}, Pass{Deliver, "a"}, Finish{NoChanges: true}}
	for name, tt := range map[string]struct {
		then []Event
		want string
	}{
		"before it starts":          {[]Event{Skip{}}, "done"},
		"after it has failed":       {[]Event{Start{}, Stop{CheckFailed}, Skip{}}, "done"},
		"after a reset":             {[]Event{Start{}, Stop{CheckFailed}, Reset{}, Skip{}}, "done"},
		"after a second message":    {[]Event{Start{}, Stop{NeedsInput}, Tell{}, Skip{}}, "done"},
		"when it changes nothing":   {nothing, "done"},
		"but not once it is undone": {[]Event{Undo{}, Skip{}}, "skipped"},
	} {
		if s := after(t, upTo(End, append(told, tt.then...)...)...); short(s) != tt.want || s.FollowsUp() {
			t.Errorf("%s: the task is %s, and follows up: %t; want %s", name, short(s), s.FollowsUp(), tt.want)
		}
	}
}

func TestAStoppedTaskWaitsForAnotherRunOrAMessage(t *testing.T) {
	stopped := upTo(Work, AskStop{Run: 7}, Stop{Interrupted})
	for name, tt := range map[string]struct {
		then   []Event
		run    RunID
		starts bool
	}{
		"the same run":                       {nil, 7, false},
		"the next run":                       {nil, 8, true},
		"after a message":                    {[]Event{Tell{}}, 7, true},
		"after a message from before a stop": {[]Event{Tell{Late: true}}, 7, false},
		"after a reset":                      {[]Event{Reset{}}, 7, true},
	} {
		if _, err := Apply(after(t, append(stopped, tt.then...)...), Start{Run: tt.run}); (err == nil) != tt.starts {
			t.Errorf("%s: starting gives %v", name, err)
		}
	}
}

func TestAMessageTakesNoRoundFromAStep(t *testing.T) {
	if s := after(t, upTo(Check, Steer{}, Pass{Work, "b"}, Steer{}, Pass{Work, "c"})...); !s.MayRevise(Check) {
		t.Errorf("after two messages the rounds are %v", s.Progress.Rounds)
	}
}
