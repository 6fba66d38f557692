package budget

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/belay-run/belay/internal/agent"
)

// However the turns interleave, the limit is passed by one turn at most, and all of it can be used.
func TestTheLimitIsOvershotByOneTurnAtMost(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		turn := 1 + r.Int64N(assumed.Tokens)
		p := &Pool{Limit: agent.Budget{Tokens: 1 + r.Int64N(30*turn)}, Jobs: 1 + r.IntN(8)}
		var running []func()
		for {
			if share, release, _ := p.tryTake(); release != nil {
				if share.Tokens <= 0 || share.USD != 0 {
					t.Fatalf("seed %d: the share %+v", seed, share)
				}
				if running = append(running, release); len(running) < p.Jobs && r.IntN(4) > 0 {
					continue
				}
			}
			if len(running) == 0 {
				break
			}
			i := r.IntN(len(running))
			// The first turn to end is the dearest, which is as far as the promise goes for an agent that cannot be stopped.
			used := turn
			if p.Spent().Tokens() > 0 {
				used -= r.Int64N(turn)
			}
			p.Spend(agent.Usage{OutputTokens: used}, true)
			running[i]()
			running = slices.Delete(running, i, i+1)
		}
		if over := p.Spent().Tokens() - p.Limit.Tokens; over < 0 || over >= turn {
			t.Fatalf("seed %d: turns of %d end %d past the limit %d", seed, turn, over, p.Limit.Tokens)
		}
	}
}

func TestARoomyLimitKeepsTasksSideBySide(t *testing.T) {
	p := &Pool{Limit: agent.Budget{USD: 20}, Jobs: 4}
	for range p.Jobs {
		if share, _, err := p.Take(t.Context(), func() { t.Fatal("a task has to wait") }); err != nil || share.USD != 5 {
			t.Fatalf("the share %+v, %v", share, err)
		}
	}
}

func TestAWaitingTurnLearnsThatNothingIsLeft(t *testing.T) {
	p := &Pool{Limit: agent.Budget{USD: 1}, Jobs: 2}
	_, release, _ := p.tryTake()
	_, _, err := p.Take(t.Context(), func() {
		p.Spend(agent.Usage{USD: new(1.1)}, true)
		release()
	})
	if !errors.Is(err, ErrSpent) {
		t.Errorf("got %v", err)
	}
}
