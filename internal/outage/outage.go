// Package outage keeps track of the agents and remotes that do not serve for now, and waits for them.
// Coders, reviewers and pushes all go by the same [Board], and a later run takes its waits over.
package outage

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Subject is an agent or a remote.
type Subject struct{ key, name string }

// Agent is the subject for an agent. Each model has its own, as it may have its own limit.
func Agent(c agent.Config) Subject {
	return subject(c.Name(), string(c.Provider), c.Model, c.Command, c.BaseURL, c.APIKey)
}

// Remote is the subject for one action on a remote, such as "push". A remote may list its refs and still drop every push.
func Remote(url git.URL, action string) Subject {
	return subject("the remote "+url.Shown(), string(url), action)
}

// subject hashes its parts, since they may hold a credential.
func subject(name string, parts ...string) Subject {
	return Subject{key: fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts))), name: name}
}

// Board has the outages that one run knows of. It is safe for concurrent use.
type Board struct {
	home   *home.Home
	policy task.Policy
	mask   func(string) string

	mu      sync.Mutex
	outages map[string]record.Outage
}

// NewBoard returns a board that starts with the outages which earlier runs have stored. mask hides the credentials in what it stores.
func NewBoard(h *home.Home, policy task.Policy, mask func(string) string, stored []record.Outage) *Board {
	b := &Board{home: h, policy: policy, mask: mask, outages: map[string]record.Outage{}}
	for _, o := range stored {
		b.outages[o.Key] = o
	}
	return b
}

// Of returns the outage of s, which is the zero value if it has none.
func (b *Board) Of(s Subject) record.Outage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.outages[s.key]
}

// Failed notes that s has not served. One that is given up is not stored, since whoever starts the next run has looked into it.
func (b *Board) Failed(ctx context.Context, s Subject, failure *agent.Failure) error {
	b.mu.Lock()
	o := record.Outage{Key: s.key, Name: b.mask(s.name), Kind: failure.Kind, Message: text.Line(b.mask(failure.Message), 500)}
	o.Outage = b.outages[s.key].After(time.Now().Round(0), failure.ResetAt, failure.Kind.NeedsPerson(), b.policy)
	b.outages[s.key] = o
	b.mu.Unlock()
	if o.GivenUp {
		return nil
	}
	return b.home.Update(ctx, func(tx *store.Tx) error { return tx.SetOutage(o) })
}

// Served ends the outage of s, unless that has begun since s was called.
func (b *Board) Served(s Subject, called time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if o := b.outages[s.key]; o.GivenUp || !o.Until.After(called) {
		delete(b.outages, s.key)
	}
}

// Wait waits until an outage's next try is due. Its error ends the tries.
type Wait func(context.Context, record.Outage) error

// Persist calls try until s serves, fails for good or is given up. try returns nil if s has served.
func (b *Board) Persist(ctx context.Context, s Subject, wait Wait, try func() *agent.Failure) error {
	for {
		if o := b.Of(s); !o.GivenUp && o.Until.After(time.Now()) {
			if err := wait(ctx, o); err != nil {
				return err
			}
		}
		called := time.Now()
		failure := try()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if failure == nil {
			b.Served(s, called)
			return nil
		} else if !failure.Kind.Passes() {
			return nil
		}
		if err := b.Failed(ctx, s, failure); err != nil || b.Of(s).GivenUp {
			return err
		}
	}
}

// Retrying returns a context in which [git.Retry] outlasts the outages of remotes.
func (b *Board) Retrying(ctx context.Context, wait Wait) context.Context {
	return git.WithRetry(ctx, func(ctx context.Context, url git.URL, action string, try git.Try) (err error) {
		late := b.Of(Remote(url, action)).Until.After(time.Now())
		stopErr := b.Persist(ctx, Remote(url, action), wait, func() *agent.Failure {
			if err = try(late); !git.IsUnreachable(err) {
				return nil
			}
			late = true
			return &agent.Failure{Kind: agent.Outage, Message: err.Error()}
		})
		return cmp.Or(stopErr, err)
	})
}

// Waiting is the event that tells of a wait.
func Waiting(o record.Outage, run task.RunID) journal.Detail {
	when := fmt.Sprintf("in %s, at %s", time.Until(o.Until).Round(time.Second), o.When())
	detail := journal.Detail{Message: o.What() + "; trying again " + when, Run: run, Until: o.Until.UTC()}
	if o.Resets() {
		detail.Message = fmt.Sprintf("the usage limit resets %s, for %s", when, o.Name)
	}
	if o.Kind == agent.UsageLimit {
		detail.Reason = task.ProviderUnavailable
	}
	return detail
}
