// Package guard reads commits for what must not be published or merged. It needs no model, and runs none of the project's code.
package guard

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/gate/guard/secret"
	"github.com/belay-run/belay/internal/gate/guard/suite"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// maxStops and maxFlags are how many findings of one guard are listed, of those that stop the task and of the others.
const maxStops, maxFlags = 100, 20

// Policy is what the guards know of one attempt. It is fixed before the agent starts, and survives encoding/json.
type Policy struct {
	// Off are not run. The findings of those in Allowed stop nothing.
	Off     []task.Guard     `json:"off,omitempty"`
	Allowed []task.Guard     `json:"allowed,omitempty"`
	Secrets secret.AllowList `json:"secrets,omitzero"`
	// Stopped are the commits that a guard has stopped in other tasks.
	Stopped map[git.OID]task.GuardStop `json:"stopped,omitempty"`
	// Excused are those that somebody has let through.
	Excused map[git.OID]bool `json:"excused,omitempty"`

	// The rest is about Repo, the task's own repository, if it has one.
	Repo      *git.Repo         `json:"repo,omitempty"`
	Protected text.Globs        `json:"protected,omitempty"`
	Suite     suite.Conventions `json:"suite"`
	// Private is what git ignored as the task began.
	Private scan.Ignored `json:"private,omitempty"`
	// Base is the commit that the task began from, and Reflog the newest entries of HEAD's as this attempt began.
	Base   git.OID    `json:"base,omitempty"`
	Reflog []git.Move `json:"reflog,omitempty"`
	// Own are commits that are known to be the task's, and Others those that are known not to be.
	Own    []git.OID `json:"own,omitempty"`
	Others []git.OID `json:"others,omitempty"`
}

// Runs reports whether a guard is switched on.
func (p *Policy) Runs(guard task.Guard) bool { return !slices.Contains(p.Off, guard) }

// Stops reports whether a guard's findings stop this task.
func (p *Policy) Stops(guard task.Guard) bool {
	return p.Runs(guard) && !slices.Contains(p.Allowed, guard)
}

func (p *Policy) isOwn(repo *git.Repo) bool {
	return p.Repo != nil && p.Repo.CommonDir == repo.CommonDir
}

// Line is a stretch of history with one tip.
type Line struct {
	Repo  *git.Repo
	Graph git.Graph
	// Own are those of its commits that the task has made.
	Own []git.OID
	// Published says that the others go out too. They are then read for what no later commit can take back.
	Published bool
}

// Findings is what the guards make of some commits.
type Findings struct {
	// Result is that of the last line that was read.
	Result
	// Private are the user's ignored files that the task has committed.
	Private []text.Raw

	policy *Policy
	flags  []task.Flag
	seen   map[task.Flag]bool
	counts map[kind]int
}

// kind is what findings are counted by.
type kind struct {
	guard task.Guard
	stops bool
}

// Result is what the task's commits in one line add up to.
type Result struct {
	// Net is its whole change, without what it has only merged.
	Net []git.Delta
	// Tests is what that does to the tests, and OldTests is the tip with those as they were.
	Tests    suite.Comparison
	OldTests git.Variant
}

// NewFindings returns findings that are still empty.
func (p *Policy) NewFindings() *Findings {
	return &Findings{policy: p, seen: map[task.Flag]bool{}, counts: map[kind]int{}}
}

// Flags lists the findings. Of a guard with very many, the last says how many more there are.
func (f *Findings) Flags() []task.Flag {
	flags := slices.Clone(f.flags)
	for _, guard := range task.AllGuards() {
		for _, stops := range []bool{true, false} {
			if k := (kind{guard, stops}); f.counts[k] > k.limit() {
				flags = append(flags, task.Flag{Guard: guard, Message: fmt.Sprintf("there are %d more such findings", f.counts[k]-k.limit()), Stops: stops})
			}
		}
	}
	return flags
}

func (k kind) limit() int {
	if k.stops {
		return maxStops
	}
	return maxFlags
}

// Stop adds a finding that stops the task, unless that is allowed the guard.
func (f *Findings) Stop(guard task.Guard, path text.Raw, format string, args ...any) {
	f.add(task.Flag{Guard: guard, Path: string(path), Message: fmt.Sprintf(format, args...), Stops: f.policy.Stops(guard)})
}

// Flag adds a finding that only stays on the task.
func (f *Findings) Flag(guard task.Guard, path text.Raw, format string, args ...any) {
	f.add(task.Flag{Guard: guard, Path: string(path), Message: fmt.Sprintf(format, args...)})
}

func (f *Findings) add(flag task.Flag) {
	if flag.Path != "" {
		flag.Path = text.Path(flag.Path)
	}
	if f.seen[flag] || !flag.Stops && !f.policy.Runs(flag.Guard) {
		return
	}
	k := kind{flag.Guard, flag.Stops}
	f.seen[flag] = true
	f.counts[k]++
	if f.counts[k] <= k.limit() {
		f.flags = append(f.flags, flag)
	}
}

// reading is one line under inspection.
type reading struct {
	*Findings
	Line
	own map[git.OID]bool
	// touches are what the commits that are read do, oldest first.
	touches []git.Touch
	// markers are the paths to which the task has added a line that looks like a conflict's.
	markers map[text.Raw]bool
	// fork is the newest commit before the task's own, and tip the newest of all.
	fork, tip git.OID
}

// Read adds what the guards find in a line.
func (f *Findings) Read(ctx context.Context, line Line) error {
	f.Result = Result{}
	r := &reading{Findings: f, Line: line, own: map[git.OID]bool{}, markers: map[text.Raw]bool{}}
	for _, commit := range line.Own {
		r.own[commit] = true
	}
	if len(line.Graph) == 0 {
		return nil
	}
	r.tip = line.Graph[0].OID
	if err := r.readHistory(ctx); err != nil {
		return fmt.Errorf("the guards could not read the commits: %w", err)
	}
	if len(line.Own) == 0 {
		return nil
	}
	if err := r.readResult(ctx); err != nil {
		return fmt.Errorf("the guards could not read the change: %w", err)
	}
	return nil
}
