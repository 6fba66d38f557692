package record

import (
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
)

// Change says where to find the commits that a task has made.
type Change struct {
	Base    git.OID `json:"base"`
	Head    git.OID `json:"head"`
	Commits int     `json:"commits"`
	// Own lists the task's, where not all from Base to Head are. Made are the merges that belay has made for it.
	Own  []git.OID `json:"own,omitempty"`
	Made []git.OID `json:"made,omitempty"`
	// Remote is what the target's remote had when the task was last merged with it.
	Remote git.OID `json:"remote,omitempty"`
}

// Change is that of the task's latest work. It is the zero value if that has no commit, and is not set aside.
func (t *Task) Change() Change {
	w := t.Work
	c := Change{Base: w.Base, Head: w.Head, Commits: w.Commits, Own: w.Own, Made: t.Place.Made, Remote: t.Place.Remote}
	if w.AsideTip != "" && !t.Status.Finished() {
		return Change{Base: w.Base, Head: w.AsideTip}
	} else if w.Commits == 0 {
		return Change{}
	} else if merge := t.Place.Merge; merge != nil && t.Status == task.Done {
		c.Base, c.Head = merge.From, merge.To
	}
	return c
}

// Result is one time that a task was done. It is never changed.
type Result struct {
	Attempt int `json:"attempt"`
	// Run is 0 for work that was done elsewhere.
	Run  task.RunID `json:"run"`
	Time time.Time  `json:"time"`
	Change
	Summary string `json:"summary"`
	// Check is how the check command ended, and Review the verdict. Either is "" if there was none.
	Check  string       `json:"check"`
	Review task.Verdict `json:"review"`
	Flags  []task.Flag  `json:"flags"`
}

func (t *Task) addResult() {
	r := Result{
		Attempt: t.Attempts, Run: t.Work.Run, Time: time.Now().UTC(), Change: t.Change(),
		Summary: said(t.Result), Check: t.Work.Check, Flags: append([]task.Flag{}, t.Flags...),
	}
	if t.Review != nil {
		r.Review = t.Review.Verdict
	}
	t.Results, t.Work.DoneIn = append(t.Results, r), t.Attempts
}

// said is an agent's message as people read it.
func said(message string) string { return strings.TrimSpace(task.WithoutSignal(message)) }

// ResultsOf lists the results that came of one run.
func (t *Task) ResultsOf(run task.RunID) []Result {
	return slices.DeleteFunc(slices.Clone(t.Results), func(r Result) bool { return r.Run != run })
}

// IsOfResult reports whether a reproduction that began at a time is of the result that the task has now.
func (t *Task) IsOfResult(began time.Time) bool {
	return t.Status == task.Done && (len(t.Results) == 0 || !began.Before(t.Results[len(t.Results)-1].Time.Truncate(time.Millisecond)))
}
