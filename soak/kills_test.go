package soak

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/suite"
)

// soaking says that the sets are the wide ones of make soak.
func soaking() bool { return *kills > 0 }

// TestRandomKills has the sweep's one trial in make test.
func TestRandomKills(t *testing.T) {
	t.Parallel()
	// A seed names its scenario, so that it can be repeated alone. Modes come up twice as often.
	turns := slices.Concat(modes, rescues, modes, errands, otherWays)
	for i := range uint64(cmp.Or(*kills, suite.Pick(1, len(modes)+len(rescues)))) {
		own := *seed + i
		sc := turns[(own-1)%uint64(len(turns))]
		t.Run(fmt.Sprintf("%d-%s", own, sc.name), func(t *testing.T) {
			t.Parallel()
			defer func() {
				if t.Failed() {
					t.Logf("its seed is %d: go test ./soak -run TestRandomKills -kills 1 -seed %[1]d", own)
				}
			}()
			killAtRandom(t, sc, rand.New(rand.NewPCG(own, 0)))
		})
	}
}

// killAtRandom draws again until a kill finds belay running. One time in four, the recovery is killed too.
func killAtRandom(t *testing.T, sc scenario, random *rand.Rand) {
	visits := rehearse(t, sc)
	for range 20 {
		step, m := draw(random, visits)
		m.slow = random.IntN(3) == 0
		tr := trial{sc, step, []moment{m}}
		if random.IntN(4) == 0 {
			tr.moments = append(tr.moments, moment{after: start, delay: time.Duration(1+random.IntN(150)) * time.Millisecond})
		}
		if tr.run(t) {
			return
		}
	}
	t.Fatal("no kill found belay running")
}

func TestRepeat(t *testing.T) {
	if *repeat == "" {
		t.Skip("it repeats the trial that -trial names")
	}
	if !parseTrial(t, *repeat).run(t) {
		t.Skip("the command had ended before that moment")
	}
}
