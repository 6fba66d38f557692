package keeper

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/review"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
)

// panel asks the reviewers of one round. They and the parts of the change are read at the same time, and mu guards the attempt.
type panel struct {
	a      *attempt.Attempt
	change *review.Change
	brief  review.Brief
	round  int
	// pinned carries the reviewers' hold.
	pinned proc.Env

	mu sync.Mutex
	// err is belay's own failure, or the end of the run's budget. Neither is an opinion.
	err error
	// down says that a reviewer would fail every task alike.
	down bool
}

// ask has every reviewer that the change concerns read it, puts their opinions into r, and bills the task.
// A reviewer that fails is an opinion too, so the error is belay's own.
func (k *on) ask(ctx context.Context, r *gate.Review, change *review.Change, rejected approval.Rejections, pinned proc.Env) error {
	a, settings := k.a, k.a.Settings.Review
	p := &panel{a: a, change: change, round: k.rounds + 1, pinned: pinned, brief: review.Brief{
		Goal: a.Settings.Goal, Instructions: a.Settings.Instructions, Criteria: settings.Instructions, Task: a.Task,
		Message: a.Result.Summary(8000), Notes: slices.Compact(slices.Concat(a.Task.Notes, a.Notes())), Flags: a.Flags,
		Asked: a.Gate.Asked, Rejected: rejected, PartSize: int(settings.PartSize),
	}}
	var paths []string
	for _, name := range change.Paths {
		paths = append(paths, path.Join(a.Prefix(), name))
	}
	reviewers := settings.For(a.Prefix(), paths)
	answers := make([]gate.Answer, len(reviewers))
	var reading errgroup.Group
	for i, by := range reviewers {
		reading.Go(func() (err error) {
			answers[i], err = p.answerOf(ctx, by, len(reviewers) > 1)
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return err
	}
	r.Provider, r.Model, r.Opinion = a.Settings.AgentOf(reviewers[0]).Provider, answers[0].Model, answers[0].Opinion
	if len(settings.Reviewers) > 0 {
		tally(r, a.Settings, reviewers, answers)
	}
	k.reviewerDown = p.down
	return p.err
}

// answerOf asks one reviewer, unless it has answered for the same change. With keep, a new answer is stored at once, since others may take longer.
func (p *panel) answerOf(ctx context.Context, by config.Reviewer, keep bool) (gate.Answer, error) {
	a, brief, chosen := p.a, p.brief, p.a.Settings.AgentOf(by)
	brief.Criteria, brief.Concern = strings.TrimSpace(brief.Criteria+"\n\n"+by.Instructions), by.Paths
	asked := fmt.Append(nil, p.change.Digest(), chosen.Provider, chosen.Model, chosen.Effort, chosen.Command,
		brief.Criteria, brief.Concern, brief.Flags, a.Task.Title, a.Task.Description)
	answer := gate.Answer{Key: fmt.Sprintf("%x", sha256.Sum256(asked)), Model: chosen.Model}
	answer.Plea = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, a.Row.Key(), a.Row.Reopening, a.Result.Message)))
	p.mu.Lock()
	earlier := a.Gate.Answers[by.Name]
	p.mu.Unlock()
	// A rejection stands until the agent argues with it, or a person asks for another try.
	if earlier.Key == answer.Key && (earlier.Opinion.Verdict == task.Approve || earlier.Plea == answer.Plea) {
		return earlier, nil
	}
	reviewer, err := p.reviewer(by, &answer)
	if err != nil {
		return answer, err
	}
	ctx, watch := a.Run.Fence.Raise(ctx, fence.Use{Dir: a.Dir, Repo: a.Repo, Agent: chosen.Provider, ReadOnly: true})
	opinion := review.Ask(ctx, reviewer, brief, p.change)

	p.mu.Lock()
	defer p.mu.Unlock()
	a.Note(watch.Explain()...)
	answer.Opinion = masked(opinion, a.Masker)
	if opinion.Verdict == task.Unavailable {
		return answer, nil
	}
	a.Gate.Answers[by.Name] = answer
	if !keep {
		return answer, nil
	}
	return answer, a.Home.Update(ctx, a.Change(func(t *record.Task) {
		if t.Gate != nil {
			t.Gate.Answers = a.Gate.Answers
		}
	}))
}

// reviewer returns what puts one prompt to by. That notes in answer which model has replied.
func (p *panel) reviewer(by config.Reviewer, answer *gate.Answer) (review.Reviewer, error) {
	a, chosen := p.a, p.a.Settings.AgentOf(by)
	model, err := providers.New(chosen)
	name := cmp.Or(by.Name, string(chosen.Provider))
	turn := agent.Turn{
		Dir: a.Dir, ReadOnly: true, Tools: p.change.Tools(), Grace: a.Settings.ExitGrace, Log: a.Log, Pinned: p.pinned,
		Env:   work.Environment(a.Home.Dir.Root, a.Dir, a.Task.ID, a.Row.Number, max(a.Result.So.Turns, 1), task.Gatekeeper).With(p.pinned...),
		Began: func(string) {},
		Activity: func(line string) {
			p.mu.Lock()
			defer p.mu.Unlock()
			a.Show(line)
		},
	}
	return func(ctx context.Context, prompt string) (string, error) {
		turn := turn
		turn.Prompt = prompt
		var reply agent.Reply
		var err error
		stopErr := a.Persist(ctx, chosen, func() *agent.Failure {
			reply, err = p.take(ctx, model, chosen, turn, name)
			return reply.Failure
		})
		if ctx.Err() == nil {
			p.fail(stopErr)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		answer.Model = cmp.Or(reply.Model, answer.Model)
		if err = cmp.Or(stopErr, err); err == nil && reply.Failure != nil {
			err = errors.New(reply.Failure.Message)
			p.down = p.down || reply.Failure.Kind.Passes() || reply.Failure.Kind == agent.NoCredit || reply.Failure.Kind == agent.BadLogin
		}
		if err != nil {
			return "", fmt.Errorf("the reviewer (%s) failed: %w", chosen.Provider, err)
		}
		return reply.Message, nil
	}, err
}

// take is one turn of a reviewer, within its time and the run's budget.
func (p *panel) take(ctx context.Context, model agent.Agent, chosen agent.Config, turn agent.Turn, name string) (agent.Reply, error) {
	a, timeout := p.a, p.a.Settings.Review.Timeout
	// Half a review is of no use, so a reviewer is not stopped at the end of its share.
	_, release, err := a.Share(ctx)
	if err != nil {
		if ctx.Err() == nil {
			p.fail(err)
		}
		return agent.Reply{}, err
	}
	defer release()
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s (review.timeout)", timeout))
	defer cancel()
	a.Log.Prompt(transcript.Review, p.round, turn.Prompt, name)
	reply, err := model.Turn(ctx, turn)
	p.fail(a.Home.Update(ctx, a.Bill(task.Gatekeeper, chosen, reply)))
	if err != nil {
		reply.Failure = nil
	} else if reply.Failure == nil {
		reply.Failure = work.UsageLimit(reply.Message)
	}
	return reply, err
}

// fail keeps the first error that is not nil.
func (p *panel) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = cmp.Or(p.err, err)
}

func masked(o task.Opinion, masker transcript.Masker) task.Opinion {
	o.Summary = text.Head(masker.Mask(o.Summary), 16<<10)
	o.Findings = append([]task.Finding{}, o.Findings...)
	for i, finding := range o.Findings {
		o.Findings[i].File, o.Findings[i].Message, o.Findings[i].Reviewer = masker.Mask(finding.File), masker.Mask(finding.Message), ""
	}
	return o
}

// tally makes one opinion of several. All must approve, and a request for changes weighs more than a missing verdict.
func tally(r *gate.Review, settings *config.Config, reviewers []config.Reviewer, answers []gate.Answer) {
	gravity := []task.Verdict{task.Approve, task.Unavailable, task.RequestChanges}
	r.Opinion = task.Opinion{Verdict: task.Approve, Findings: []task.Finding{}}
	for i, answer := range answers {
		provider := settings.AgentOf(reviewers[i]).Provider
		vote := gate.Vote{Name: cmp.Or(reviewers[i].Name, string(provider)), Provider: provider, Model: answer.Model, Verdict: answer.Opinion.Verdict}
		r.Reviewers = append(r.Reviewers, vote)
		if slices.Index(gravity, vote.Verdict) > slices.Index(gravity, r.Verdict) {
			r.Verdict = vote.Verdict
		}
		for _, finding := range answer.Opinion.Findings {
			finding.Reviewer = vote.Name
			r.Findings = append(r.Findings, finding)
		}
	}
	var summaries []string
	for i, vote := range r.Reviewers {
		if len(answers) == 1 {
			summaries = append(summaries, answers[i].Opinion.Summary)
		} else if vote.Verdict.Approves() == r.Verdict.Approves() {
			summaries = append(summaries, vote.Name+": "+answers[i].Opinion.Summary)
		}
	}
	r.Summary = strings.Join(summaries, "\n")
	if len(answers) > 1 {
		r.Model = ""
	}
}
