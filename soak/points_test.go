package soak

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/belay-run/belay/internal/testkit/suite"
)

// unswept are the fleet's points, which only make soak has a scenario for.
var unswept = []string{"piece-recorded", "piece-started", "segment-played", "piece-ended"}

// TestCrashPoints requires a scenario for each point. Under make soak it dies at every visit in every scenario;
// otherwise only at the first visit of each point, in the scenario that gets there soonest.
func TestCrashPoints(t *testing.T) {
	suite.FullOnly(t)
	t.Parallel()
	var mu sync.Mutex
	reaching, cost := map[string][]trial{}, map[string]int{}
	t.Run("undisturbed", func(t *testing.T) {
		for _, sc := range scenarios() {
			t.Run(sc.name, func(t *testing.T) {
				t.Parallel()
				visits := rehearse(t, sc)
				mu.Lock()
				defer mu.Unlock()
				cost[sc.name] = len(slices.Concat(visits...))
				for step := range visits {
					for _, v := range visits[step] {
						if point, nth, _ := strings.Cut(v.name, ":"); nth == "1" || soaking() {
							reaching[point] = append(reaching[point], trial{sc, step, []moment{{after: v.name}}})
						}
					}
				}
			})
		}
	})
	// A scenario that was skipped may be the one that reaches a point.
	complete := len(cost) == len(scenarios())
	for _, point := range declaredPoints(t) {
		trials := reaching[point]
		if exempt := !soaking() && slices.Contains(unswept, point); exempt && len(trials) > 0 {
			t.Errorf("a scenario reaches the crash point %s; take it off the list unswept", point)
		} else if !exempt && len(trials) == 0 && complete {
			t.Errorf("no scenario reaches the crash point %s; add one to soak/scenarios_test.go", point)
		}
		slices.SortStableFunc(trials, func(a, b trial) int { return cmp.Or(cost[a.name]-cost[b.name], cmp.Compare(a.name, b.name)) })
		if !soaking() {
			trials = trials[:min(len(trials), 1)]
		}
		for _, tr := range trials {
			t.Run(tr.String(), tr.insist)
		}
	}
}

// insist plays the trial until its kill strikes. Timing, such as which of several tasks goes first, decides
// whether some points are passed, and how often: the rehearsal's last visit may be a rare one.
func (tr trial) insist(t *testing.T) {
	t.Parallel()
	tries, giveUp := 10, t.Error
	if !strings.HasSuffix(tr.moments[0].after, ":1") {
		tries, giveUp = 3, t.Skip
	}
	for range tries {
		if tr.run(t) {
			return
		}
	}
	giveUp("belay never got there")
}

// declaredPoints reads the source, so that no list can fall behind.
func declaredPoints(t *testing.T) (points []string) {
	file, err := parser.ParseFile(token.NewFileSet(), "../internal/crash/points.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok {
			point, err := strconv.Unquote(types.ExprString(spec.Values[0]))
			if err != nil {
				t.Fatal(err)
			}
			points = append(points, point)
		}
	}
	if len(points) == 0 {
		t.Fatal("no crash point is declared")
	}
	return points
}
