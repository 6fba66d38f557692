package review

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/template"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const (
	// atOnce is how many parts are read at the same time.
	atOnce = 3
	// maxListed bounds the commits in every part's overview. Their own sections have them all.
	maxListed = 100
)

//go:embed prompts/review.tmpl
var promptText string

var promptTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(promptText)) })

// Brief is what the reviewer is told besides the change.
type Brief struct {
	Goal, Instructions, Criteria string
	Task                         *record.Task
	// Message is the agent's last message, and Notes are belay's notes on the task.
	Message string
	Notes   []string
	// Flags are what the guards have found, and Concern the paths that this reviewer is there for, if not all.
	Flags   []task.Flag
	Concern text.Globs
	// Asked is what the reviewer asked for last time.
	Asked    string
	Rejected approval.Rejections
	PartSize int
}

// Reviewer answers a prompt. Its error is an outage.
type Reviewer func(ctx context.Context, prompt string) (string, error)

// page is the data of one prompt.
type page struct {
	Brief
	*Change
	Overview, Earlier []string
	Excerpts          []Excerpt
	Part, Of          int
	// Fence is a random delimiter around untrusted text, so that the text's author cannot forge its end.
	Fence string
	// Problem is what was wrong with the last answer.
	Problem string
}

// Ask has the reviewer read each part of a change. The change is approved only if every part is.
func Ask(ctx context.Context, reviewer Reviewer, brief Brief, change *Change) task.Opinion {
	parts := change.Parts(brief.PartSize)
	first := page{Brief: brief, Change: change, Of: len(parts), Fence: rand.Text()}
	first.describeCommits()
	opinions := make([]task.Opinion, len(parts))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, part := range parts {
		p := first
		p.Part, p.Excerpts = i+1, part
		group.Go(func() (err error) {
			if err = context.Cause(ctx); err == nil {
				opinions[i], err = p.ask(ctx, reviewer)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return task.Opinion{Verdict: task.Unavailable, Summary: err.Error(), Findings: combine(opinions).Findings}
	}
	return combine(opinions)
}

func (p *page) describeCommits() {
	for i, commit := range p.Commits {
		about := commit.OID.Short() + " " + commit.Subject
		if rejection, ok := p.Rejected[commit.OID]; ok {
			about += fmt.Sprintf(" (was in the rejected review of %s)", rejection.Whose())
			earlier := fmt.Sprintf("On %s:\n%s", rejection.Whose(), rejection.Grounds)
			if rejection.Grounds != p.Asked && !slices.Contains(p.Earlier, earlier) {
				p.Earlier = append(p.Earlier, earlier)
			}
		}
		if i < maxListed {
			p.Overview = append(p.Overview, about)
		}
	}
	if more := len(p.Commits) - maxListed; more > 0 {
		p.Overview = append(p.Overview, fmt.Sprintf("and %d more", more))
	}
}

// ask gives a reviewer that answers without a verdict one more chance.
func (p page) ask(ctx context.Context, reviewer Reviewer) (task.Opinion, error) {
	for {
		var prompt strings.Builder
		if err := promptTemplate().Execute(&prompt, p); err != nil {
			return task.Opinion{}, fmt.Errorf("write the review prompt: %w", err)
		}
		answer, err := reviewer(ctx, prompt.String())
		if err != nil {
			return task.Opinion{}, err
		}
		opinion, err := ParseVerdict(answer, prompt.String())
		if err == nil {
			return opinion, nil
		}
		if p.Problem != "" {
			why := "the reviewer twice answered without a verdict: " + err.Error()
			if last := text.Line(text.LastLine(answer), 200); last != "" {
				why += " (" + last + ")"
			}
			return task.Opinion{}, errors.New(why)
		}
		p.Problem = err.Error()
	}
}

func combine(opinions []task.Opinion) task.Opinion {
	all := task.Opinion{Verdict: task.Approve, Findings: []task.Finding{}}
	if slices.ContainsFunc(opinions, func(o task.Opinion) bool { return o.Verdict != task.Approve }) {
		all.Verdict = task.RequestChanges
	}
	var summaries []string
	for _, opinion := range opinions {
		if opinion.Verdict == all.Verdict && !slices.Contains(summaries, opinion.Summary) {
			summaries = append(summaries, opinion.Summary)
		}
		for _, finding := range opinion.Findings {
			if !slices.Contains(all.Findings, finding) {
				all.Findings = append(all.Findings, finding)
			}
		}
	}
	all.Summary = strings.TrimSpace(strings.Join(summaries, "\n"))
	return all
}

const fileStart = "diff --git "

// Excerpt is a section of a change, or a piece of one.
type Excerpt struct{ Heading, Text string }

// Parts splits the change into parts of at most size bytes, between files where it can.
func (c *Change) Parts(size int) [][]Excerpt {
	parts, room := [][]Excerpt{nil}, size
	for _, s := range c.sections {
		heading := s.heading
		for rest := s.text.String(); rest != ""; {
			end := cut(rest, room, room == size)
			if end > 0 {
				parts[len(parts)-1] = append(parts[len(parts)-1], Excerpt{heading, rest[:end]})
				heading = continued(s, len(rest)-end)
			}
			rest = rest[end:]
			room -= end
			if rest != "" {
				parts = append(parts, nil)
				room = size
			}
		}
	}
	return parts
}

// cut returns how much of rest to put into room bytes. Only an empty part
// takes a piece of a file.
func cut(rest string, room int, empty bool) int {
	if len(rest) <= room {
		return len(rest)
	}
	if end := strings.LastIndex(rest[:room], "\n"+fileStart); end >= 0 || !empty {
		return end + 1
	}
	if end := strings.LastIndexByte(rest[:room], '\n'); end >= 0 {
		return end + 1
	}
	return max(len(text.Head(rest, room)), 1)
}

// continued returns the heading for the last left bytes of a section. It names the file that they begin in.
func continued(s *section, left int) string {
	all := s.text.String()
	before := all[:len(all)-left]
	start := strings.LastIndex(before, "\n"+fileStart) + 1
	if !strings.HasPrefix(before[start:], fileStart) || strings.HasPrefix(all[len(before):], fileStart) {
		return s.heading + ", continued"
	}
	return s.heading + ", continued within " + text.Line(strings.SplitN(all[start+len(fileStart):], "\n", 2)[0], 500)
}
