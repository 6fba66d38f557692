package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// trial is a scenario with kills in one of its steps: the first in the command, and
// each later one in its repetition. It is written "worktrees,0,merged:2+1.5ms+slow,start:1+40ms".
type trial struct {
	scenario
	step    int
	moments []moment
}

func (tr trial) String() string {
	words := []string{tr.name, strconv.Itoa(tr.step)}
	for _, m := range tr.moments {
		word := fmt.Sprintf("%s+%gms", m.after, float64(m.delay.Microseconds())/1000)
		if m.slow {
			word += "+slow"
		}
		words = append(words, word)
	}
	return strings.Join(words, ",")
}

func parseTrial(t *testing.T, text string) trial {
	t.Helper()
	words := strings.Split(text, ",")
	if len(words) < 3 {
		t.Fatalf("%q is no trial; give SCENARIO,STEP,POINT:VISIT+DELAY", text)
	}
	tr := trial{scenario: named(t, words[0])}
	var err error
	if tr.step, err = strconv.Atoi(words[1]); err != nil || tr.step < 0 || tr.step >= len(tr.steps) {
		t.Fatalf("%s has no step %s; they count from 0 to %d", tr.name, words[1], len(tr.steps)-1)
	}
	for _, word := range words[2:] {
		word, slow := strings.CutSuffix(word, "+slow")
		after, delay, _ := strings.Cut(word, "+")
		m := moment{after: after, slow: slow}
		if m.delay, err = time.ParseDuration(delay); err != nil {
			t.Fatalf("%q is no moment: %v", word, err)
		}
		tr.moments = append(tr.moments, m)
	}
	return tr
}

func scenarios() []scenario { return slices.Concat(modes, errands, rescues, otherWays) }

func named(t *testing.T, name string) scenario {
	t.Helper()
	all := scenarios()
	i := slices.IndexFunc(all, func(sc scenario) bool { return sc.name == name })
	if i < 0 {
		t.Fatalf("there is no scenario called %q", name)
	}
	return all[i]
}

// run plays the trial and checks the invariants. It reports whether the first kill found belay running.
func (tr trial) run(t *testing.T) (struck bool) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("repeat it with: go test ./soak -run TestRepeat -count 5 -trial %s", tr)
		}
	}()
	s, st := newScene(t, tr.scenario), tr.steps[tr.step]
	s.play(tr.steps[:tr.step])
	for i, m := range tr.moments {
		if i > 0 && s.needless(st) {
			break
		}
		e := s.give(st, &mishap{moment: m})
		if !e.struck && e.code != st.exits {
			s.Fatalf("%s: exit status %d, want %d\n%s", st.script, e.code, st.exits, s.lastWords())
		} else if !e.struck && i == 0 {
			return false
		}
	}
	s.goOn(st, false)
	s.play(tr.steps[tr.step+1:])
	s.verify()
	return true
}

// rehearsal is a scenario's visits in each step, when nothing disturbs it. A prelude has none.
type rehearsal struct {
	once   sync.Once
	visits [][]visit
}

var rehearsals sync.Map

func rehearse(t *testing.T, sc scenario) [][]visit {
	t.Helper()
	if sc.needs != nil {
		sc.needs(t)
	}
	stored, _ := rehearsals.LoadOrStore(sc.name, &rehearsal{})
	r := stored.(*rehearsal)
	r.once.Do(func() {
		s := newScene(t, sc)
		visits := s.play(sc.steps)
		if s.verify(); t.Failed() {
			return
		}
		for i, st := range sc.steps {
			if st.prelude {
				visits[i] = nil
			}
		}
		r.visits = visits
	})
	if r.visits == nil {
		t.Fatalf("the scenario %s fails though nothing disturbs it", sc.name)
	}
	return r.visits
}

// draw picks a visit, and a time before the next. Half the draws favour
// long gaps, and so are even over time; the others give a short gap its chance.
func draw(random *rand.Rand, visits [][]visit) (step int, m moment) {
	byTime := random.IntN(2) == 0
	weight := func(v visit) float64 {
		if byTime {
			return v.lasts.Seconds()
		}
		return 1
	}
	var total float64
	for _, v := range slices.Concat(visits...) {
		total += weight(v)
	}
	left, within := random.Float64()*total, random.Float64()
	for i := range visits {
		for _, v := range visits[i] {
			step, m = i, moment{after: v.name, delay: time.Duration(within*float64(v.lasts)).Truncate(time.Microsecond) + time.Microsecond}
			if left -= weight(v); left < 0 {
				return step, m
			}
		}
	}
	return step, m
}
