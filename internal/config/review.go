package config

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/task"
)

// The settings of belay review gate.
const (
	ReviewEnabled      Name = "review.enabled"
	ReviewProvider     Name = "review.provider"
	ReviewModel        Name = "review.model"
	ReviewEffort       Name = "review.effort"
	ReviewCommand      Name = "review.command"
	ReviewMode         Name = "review.mode"
	ReviewFixRounds    Name = "review.max_fix_rounds"
	ReviewInstructions Name = "review.instructions"
	ReviewReviewers    Name = "review.reviewers"
)

const (
	defaultFixRounds, maxFixRounds = 2, 5
	// minPart keeps a change from being read in thousands of parts.
	minPart = 1000
)

// Review is the settings of the review gate.
type Review struct {
	Enabled bool `json:"enabled"`
	// Provider is "" for the project's own.
	Provider agent.Provider `json:"provider"`
	Model    string         `json:"model"`
	Effort   string         `json:"effort"`
	Command  string         `json:"command"`
	Mode     task.Mode      `json:"mode"`
	// MaxFixRounds is 0 for the default.
	MaxFixRounds int           `json:"max_fix_rounds"`
	Instructions string        `json:"instructions"`
	MaxSize      int64         `json:"max_size"`
	PartSize     int64         `json:"part_size"`
	Timeout      time.Duration `json:"-"`
	// Reviewers are those that belay review add has named.
	Reviewers []Reviewer `json:"reviewers,omitempty"`
}

// Gate is the mode in force, or "" while the gate is off.
func (r Review) Gate() task.Mode {
	if !r.Enabled {
		return ""
	}
	return r.Mode
}

// FixRounds is how often the fix mode sends a task back.
func (r Review) FixRounds() int { return cmp.Or(r.MaxFixRounds, defaultFixRounds) }

// MaxSizeText is the limit as people read it.
func (r Review) MaxSizeText() string { return humanize.Bytes(uint64(r.MaxSize)) }

func (c *Config) reviewKeys() []Key {
	modes := []string{string(task.Fix), string(task.Block), string(task.Advisory)}
	rounds := number(&c.Review.MaxFixRounds, 0, maxFixRounds, fmt.Sprintf(", or 0 for the default of %d", defaultFixRounds))
	keys := []Key{
		{Name: ReviewEnabled, Default: "false", Help: "Hold pushes until a reviewer approves the task", set: toggle(&c.Review.Enabled)},
		{Name: ReviewProvider, Help: "The reviewer, if not the project's agent: " + strings.Join(agent.Reviewers(), ", "),
			set: choice(&c.Review.Provider, agent.Names())},
		{Name: ReviewModel, Help: "Its model; else the project's for the same provider, else <provider>.model", set: word(&c.Review.Model)},
		{Name: ReviewEffort, Help: "Its reasoning effort, for claudecode and codex", set: choice(&c.Review.Effort, efforts())},
		{Name: ReviewCommand, Help: "The shell command of a command reviewer; else the project's", set: prose(&c.Review.Command)},
		{Name: ReviewMode, Default: string(task.Fix), Help: "When changes are requested: " + strings.Join(modes, ", "),
			set: choice(&c.Review.Mode, modes)},
		{Name: ReviewFixRounds, Default: "0", Help: "How often fix sends a task back: 1 to 5, or 0 for 2", set: rounds},
		{Name: ReviewInstructions, Help: "Your own criteria; part of every review", set: prose(&c.Review.Instructions)},
		{Name: ReviewReviewers, Help: "More reviewers, as JSON; change them with belay review add and remove", set: c.setReviewers},
		{Name: "review.max_size", Default: "2MB", Help: "The largest diff that is reviewed; a larger one blocks", set: size(1, &c.Review.MaxSize)},
		{Name: "review.part_size", Default: "60KB", Help: "How much of a diff one review request holds", set: size(minPart, &c.Review.PartSize)},
		{Name: "review.timeout", Default: "20m", Help: "How long the reviewer may take for one part", set: duration(&c.Review.Timeout)},
	}
	for i := range keys {
		keys[i].Stored = true
	}
	return keys
}
