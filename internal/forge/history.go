package forge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// ghost stands for an account that has been deleted.
const ghost Login = "ghost"

func login(name string) Login { return cmp.Or(Login(strings.ToLower(name)), ghost) }

// event is something that somebody did to an issue.
type event struct {
	by Login
	at time.Time
}

// editorsSince returns who has made an edit in or after the second of labelled, each once.
func editorsSince(labelled event, edits []event) []Login {
	var editors []Login
	for _, edit := range edits {
		if !edit.at.Before(labelled.at) && !slices.Contains(editors, edit.by) {
			editors = append(editors, edit.by)
		}
	}
	return editors
}

// commentKind tells apart ids that a forge counts separately.
type commentKind string

const (
	inConversation commentKind = "comment"
	ofReview       commentKind = "review"
	onLine         commentKind = "line"
)

func (k commentKind) id(number int64) CommentID { return CommentID(fmt.Sprintf("%s-%d", k, number)) }

// dated is a comment and when it was made.
type dated struct {
	Comment
	at time.Time
}

// verdicts says of each reviewer whether their latest verdict requests changes.
type verdicts map[Login]bool

// newDiscussion sorts comments by time. Those of one second keep their order.
func newDiscussion(comments []dated, objects verdicts) Discussion {
	slices.SortStableFunc(comments, func(a, b dated) int { return a.at.Compare(b.at) })
	var discussion Discussion
	for _, each := range comments {
		discussion.Comments = append(discussion.Comments, each.Comment)
	}
	for reviewer, objecting := range objects {
		if objecting {
			discussion.Objectors = append(discussion.Objectors, reviewer)
		}
	}
	slices.Sort(discussion.Objectors)
	return discussion
}
