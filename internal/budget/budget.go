// Package budget shares what is left of a run's limits among the turns that run side by side.
package budget

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/belay-run/belay/internal/agent"
)

// assumed is what a turn is taken to cost until one has ended.
var assumed = agent.Budget{USD: 2, Tokens: 5_000_000}

// ErrSpent says that a limit of the run is reached.
var ErrSpent = errors.New("the run's limit is reached")

// Pool is the spending of one run. It is safe for concurrent use, and the zero value sets no bound.
//
// An agent reports what it has spent only as its turn ends. So each turn holds a share, of at least the dearest
// turn so far, and another starts only while some of the limit is not held. Only the last to start can overshoot.
type Pool struct {
	Limit agent.Budget
	// Jobs is how many tasks may run at a time.
	Jobs int

	mu      sync.Mutex
	spent   agent.Usage
	dearest agent.Budget
	held    map[*agent.Budget]bool
	// released is closed, and made anew, whenever a share comes back.
	released chan struct{}
}

// Spent is the sum of all turns that have ended.
func (p *Pool) Spent() agent.Usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.spent
}

// Left returns what is not spent yet. It reports false once a limit is reached.
func (p *Pool) Left() (agent.Budget, bool) { return p.Limit.Less(p.Spent()) }

// Spend counts a turn that has ended. typical says that it tells what a coder's turns cost.
func (p *Pool) Spend(turn agent.Usage, typical bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spent = p.spent.Plus(turn)
	if typical {
		p.dearest = agent.Budget{USD: max(p.dearest.USD, turn.Dollars()), Tokens: max(p.dearest.Tokens, turn.Tokens())}
	}
}

// Take returns what one agent may spend before it calls release. While others hold all that is left, it calls waiting and waits for them.
func (p *Pool) Take(ctx context.Context, waiting func()) (share agent.Budget, release func(), err error) {
	for {
		if _, left := p.Left(); !left {
			return share, nil, ErrSpent
		}
		share, release, released := p.tryTake()
		if release != nil {
			return share, release, nil
		}
		waiting()
		select {
		case <-released:
		case <-ctx.Done():
			return share, nil, context.Cause(ctx)
		}
	}
}

// tryTake returns no release if nothing is free, and then a channel that says when to try again.
func (p *Pool) tryTake() (share agent.Budget, release func(), released <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held == nil {
		p.held, p.released = map[*agent.Budget]bool{}, make(chan struct{})
	}
	taken := p.spent
	for held := range p.held {
		taken = taken.Plus(agent.Usage{USD: &held.USD, InputTokens: held.Tokens})
	}
	free, left := p.Limit.Less(taken)
	if !left {
		return share, nil, p.released
	}
	sharers := max(p.Jobs-len(p.held), 1)
	held := &agent.Budget{
		USD:    max(free.USD/float64(sharers), cmp.Or(p.dearest.USD, assumed.USD)),
		Tokens: max(free.Tokens/int64(sharers), cmp.Or(p.dearest.Tokens, assumed.Tokens)),
	}
	p.held[held] = true
	return agent.Budget{USD: min(free.USD, held.USD), Tokens: min(free.Tokens, held.Tokens)}, func() { p.release(held) }, nil
}

func (p *Pool) release(held *agent.Budget) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.held, held)
	close(p.released)
	p.released = make(chan struct{})
}
