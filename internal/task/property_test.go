package task

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/belay-run/belay/internal/git/oid"
	"github.com/belay-run/belay/internal/testkit/suite"
)

// randomEvent is often the one that moves s on, so that walks get to the end, and otherwise any.
func randomEvent(r *rand.Rand, s State) Event {
	commit := []oid.ID{"a", "b", "c"}[r.IntN(3)]
	yes := func() bool { return r.IntN(2) == 0 }
	if yes() && s.Status == InProgress {
		if s.Progress.Step == End {
			return Finish{}
		}
		return Pass{s.Progress.Step, []oid.ID{commit, s.Progress.Candidate}[r.IntN(2)]}
	}
	reason := []Reason{"", Interrupted, Interrupted, UncommittedWork, CheckFailed, ReviewRejected, NotDelivered, NotDelivered}[r.IntN(8)]
	events := []Event{
		Start{Limits: map[Step]int{Check: r.IntN(3), Review: r.IntN(3), Deliver: r.IntN(3)}}, Start{}, Start{Reopened: true},
		Facts{Reopened: yes(), Head: commit, Complete: yes(), Moved: yes(), Lost: r.IntN(4) == 0, Outdated: r.IntN(4) == 0, Blocked: yes(), Dropped: r.IntN(8) == 0},
		Pass{Steps()[r.IntN(4)], commit}, Revise{}, Merge{commit}, Land{commit}, Finish{}, Stop{reason}, Stop{reason},
		Withdraw{}, Skip{}, Reset{}, Accept{}, Propose{}, Undo{}, Redo{}, Tell{}, Wait{}, Steer{}, AskStop{Run: 1},
	}
	return events[r.IntN(len(events))]
}

// walk applies random events, and calls see for each that is taken.
func walk(t *testing.T, see func(seed uint64, before State, e Event, now State)) {
	for seed := range uint64(suite.Pick(1000, 10000)) {
		r, s := rand.New(rand.NewPCG(seed, 0)), State{Status: Pending}
		for range 150 {
			e := randomEvent(r, s)
			was, _ := json.Marshal(s.Progress)
			next, err := Apply(s, e)
			if is, _ := json.Marshal(s.Progress); string(is) != string(was) {
				t.Fatalf("seed %d: %#v has written to the state that it was given", seed, e)
			}
			if err == nil {
				see(seed, s, e, next)
				s = next
			}
		}
	}
}

// witness keeps its own account of what the steps have said since the work last changed.
type witness struct {
	seed              uint64
	checked, approved map[oid.ID]bool
	delivered         oid.ID
}

func (w *witness) see(seed uint64, before State, e Event) {
	pass, _ := e.(Pass)
	_, revised := e.(Revise)
	_, steered := e.(Steer)
	_, told := e.(Tell)
	if w.checked == nil || seed != w.seed || pass.Step == Work || revised || steered || told && before.Status != InProgress {
		*w = witness{seed: seed, checked: map[oid.ID]bool{}, approved: map[oid.ID]bool{}}
	}
	switch e := e.(type) {
	case Pass:
		w.checked[e.Commit] = w.checked[e.Commit] || e.Step == Check
		w.approved[e.Commit] = w.approved[e.Commit] || e.Step == Review
		if e.Step == Deliver {
			w.delivered = e.Commit
		}
	case Merge:
		w.approved[e.Commit] = w.approved[before.Progress.Candidate]
	case Land:
		w.approved[e.Commit], w.checked[e.Commit] = w.approved[before.Progress.Candidate], true
	case Withdraw:
		clear(w.approved)
	case Facts:
		if e.Lost || e.Outdated {
			clear(w.approved)
		}
	}
}

func TestNeverDoneUnlessEveryStepPassedThisCommit(t *testing.T) {
	var w witness
	finished, proposed, wasDone := 0, 0, false
	walk(t, func(seed uint64, before State, e Event, now State) {
		w.see(seed, before, e)
		commit := now.Progress.Candidate
		if now.Approved() && !w.approved[commit] {
			t.Fatalf("seed %d: after %#v, %q counts as approved and no review stands for it", seed, e, commit)
		}
		if now.Status == Undone && before.Status != Undone {
			wasDone = before.Status == Done
		}
		if now.Status != Done || before.Status == Done {
			return
		}
		switch e.(type) {
		case Accept: // A person's word needs no step.
		case Skip:
			if !before.FollowsUp() {
				t.Fatalf("seed %d: a skip made a task done that had no earlier result", seed)
			}
		case Redo:
			if !wasDone {
				t.Fatalf("seed %d: a redo made a task done that never was", seed)
			}
		case Propose:
			if proposed++; !w.approved[commit] || !w.checked[commit] {
				t.Fatalf("seed %d: %q was proposed without an approval or a check", seed, commit)
			}
		default:
			if finished++; !w.checked[commit] || !w.approved[commit] || w.delivered != commit {
				t.Fatalf("seed %d: %#v made %q done after %+v", seed, e, commit, w)
			}
		}
	})
	if finished < 50 || proposed == 0 {
		t.Errorf("only %d walks finished and %d were proposed, which shows too little", finished, proposed)
	}
}

func TestAReasonAlwaysGoesWithItsStatus(t *testing.T) {
	walk(t, func(seed uint64, _ State, e Event, now State) {
		if now.Reason != "" && now.Reason.Status() != now.Status || now.Status == Failed && now.Reason == "" {
			t.Fatalf("seed %d: %#v led to %s", seed, e, now.Outcome())
		}
	})
}

func TestNoStepSendsWorkBackPastItsLimit(t *testing.T) {
	var rounds, limits map[Step]int
	walk(t, func(seed uint64, before State, e Event, _ State) {
		switch e := e.(type) {
		case Start:
			rounds, limits = map[Step]int{}, e.Limits
		case Pass:
			if e.Step == Check {
				rounds[Check] = 0
			}
		case Revise:
			step := before.Progress.Step
			if rounds[step]++; rounds[step] > limits[step] {
				t.Fatalf("seed %d: %s sent the work back %d times, and its limit is %d", seed, step, rounds[step], limits[step])
			}
		}
	})
}

func TestARunningTaskCanAlwaysBeStopped(t *testing.T) {
	walk(t, func(seed uint64, _ State, _ Event, now State) {
		if _, err := Apply(now, Stop{Interrupted}); (err == nil) != (now.Status == InProgress) {
			t.Fatalf("seed %d: stopping %+v gives %v", seed, now, err)
		}
	})
}
