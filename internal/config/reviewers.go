package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/text"
)

// maxReviewers bounds how many agents read one change at the same time.
const maxReviewers = 16

// Reviewer is one of those who must approve a change. The one of belay review gate has no name.
type Reviewer struct {
	Name string `json:"name"`
	// Provider is "" for the project's own.
	Provider     agent.Provider `json:"provider,omitempty"`
	Model        string         `json:"model,omitempty"`
	Effort       string         `json:"effort,omitempty"`
	Command      string         `json:"command,omitempty"`
	Instructions string         `json:"instructions,omitempty"`
	// Paths, if set, limits it to the changes that touch one of them.
	Paths text.Globs `json:"paths,omitempty"`
}

var reviewerName = text.Pattern(`^[a-z0-9][a-z0-9._-]{0,39}$`)

// check puts r's values into their canonical spelling, or says what is wrong with them.
func (r *Reviewer) check() (err error) {
	if r.Name = strings.ToLower(r.Name); !reviewerName().MatchString(r.Name) {
		return fmt.Errorf("%q is no name for a reviewer; use up to 40 letters, digits and dashes", r.Name)
	}
	_, providerErr := choice(&r.Provider, agent.Reviewers())(string(r.Provider))
	_, modelErr := word(&r.Model)(r.Model)
	_, effortErr := choice(&r.Effort, efforts())(r.Effort)
	_, commandErr := prose(&r.Command)(r.Command)
	_, instructionsErr := prose(&r.Instructions)(r.Instructions)
	r.Paths, err = text.ParseGlobs(r.Paths.String())
	if r.Command != "" {
		r.Provider = cmp.Or(r.Provider, agent.Command)
	}
	switch err = cmp.Or(providerErr, modelErr, effortErr, commandErr, instructionsErr, err); {
	case err != nil:
		return err
	case r.Command != "" && r.Provider != agent.Command:
		return fmt.Errorf("a command goes with the command provider, not with %s; leave one of them out", r.Provider)
	case r.Command == "" && r.Provider == agent.Command:
		return errors.New("a command reviewer needs its command; add: --command CMD")
	}
	return nil
}

func (c *Config) setReviewers(value string) (string, error) {
	var reviewers []Reviewer
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(value, "[]")))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&reviewers); err != nil {
		return "", fmt.Errorf("this is no list of reviewers (%w); add one with: belay review add NAME", err)
	} else if len(reviewers) > maxReviewers {
		return "", fmt.Errorf("there can be at most %d reviewers", maxReviewers)
	}
	for i := range reviewers {
		if err := reviewers[i].check(); err != nil {
			return "", err
		}
		if slices.ContainsFunc(reviewers[:i], func(r Reviewer) bool { return r.Name == reviewers[i].Name }) {
			return "", fmt.Errorf("there is a reviewer %s already; first run: belay review remove %[1]s", reviewers[i].Name)
		}
	}
	c.Review.Reviewers = reviewers
	return SpellReviewers(reviewers)
}

// SpellReviewers is the value of [ReviewReviewers] that holds the given ones.
func SpellReviewers(reviewers []Reviewer) (string, error) {
	if len(reviewers) == 0 {
		return "", nil
	}
	var spelt strings.Builder
	encoder := json.NewEncoder(&spelt)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(reviewers)
	return strings.TrimSpace(spelt.String()), err
}

// gates is the reviewer of belay review gate.
func (r Review) gates() Reviewer {
	return Reviewer{Provider: r.Provider, Model: r.Model, Effort: r.Effort, Command: r.Command}
}

// Everyone lists all who may be asked to review.
func (r Review) Everyone() []Reviewer {
	if r.needsOwn(false) {
		return append([]Reviewer{r.gates()}, r.Reviewers...)
	}
	return r.Reviewers
}

// For lists those who must approve a change to paths, which start at the top of the repository. The project is at prefix.
func (r Review) For(prefix string, paths []string) []Reviewer {
	covers := func(by Reviewer, path string) bool { return by.Paths.MatchIn(prefix, path) }
	asked := slices.DeleteFunc(slices.Clone(r.Reviewers), func(by Reviewer) bool {
		return by.Paths != nil && !slices.ContainsFunc(paths, func(path string) bool { return covers(by, path) })
	})
	uncovered := slices.ContainsFunc(paths, func(path string) bool {
		return !slices.ContainsFunc(asked, func(by Reviewer) bool { return covers(by, path) })
	})
	if r.needsOwn(len(paths) > 0 && !uncovered) {
		return append([]Reviewer{r.gates()}, asked...)
	}
	return asked
}

// needsOwn reports whether the gate's own reviewer reads a change. One that was chosen always does.
// The project's agent only stands in where no other reviewer would read all of it. covered says that their paths do.
func (r Review) needsOwn(covered bool) bool {
	chosen := r.Provider != "" || r.Model != "" || r.Command != ""
	return chosen || !covered && !slices.ContainsFunc(r.Reviewers, func(by Reviewer) bool { return by.Paths == nil })
}

// Reviewer is the agent of the gate's own reviewer.
func (c *Config) Reviewer() agent.Config { return c.AgentOf(c.Review.gates()) }

// AgentOf is the agent that reviews as r.
func (c *Config) AgentOf(r Reviewer) agent.Config {
	choice := agent.Config{Provider: cmp.Or(r.Provider, c.Provider), Model: r.Model, Effort: r.Effort, Reviews: true}
	if choice.Provider == agent.Command {
		choice.Command = cmp.Or(r.Command, c.Command)
	}
	if choice.Provider == c.Provider {
		choice.Model = cmp.Or(choice.Model, *cmp.Or(c.reviewModel, &c.Model))
	}
	return c.Agent(choice)
}

// ReviewsItself reports a gate that is on, and whose only reviewers are the very agent that does the work.
func (c *Config) ReviewsItself() bool {
	coder := c.Coder()
	return c.Review.Enabled && !slices.ContainsFunc(c.Review.Everyone(), func(r Reviewer) bool {
		by := c.AgentOf(r)
		return by.Provider != coder.Provider || by.Model != coder.Model || by.Provider == agent.Command && by.Command != coder.Command
	})
}

// CoderCommandReviews reports a gate that has fallen back on the command that codes, which may know nothing of reviews.
func (c *Config) CoderCommandReviews() bool {
	return c.Review.Enabled && c.Review.Everyone()[0].Name == "" && c.Reviewer().Provider == agent.Command && c.Review.Command == "" && c.Command != ""
}
