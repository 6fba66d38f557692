// Package crash names the gaps between a record and its effect. A build with
// the crashpoints tag dies at the one named in BELAY_CRASH_AT; in any other
// build, At does nothing.
package crash

// Point is one such gap.
type Point string

// The points, in the order that an attempt passes them.
const (
	RunRecorded      Point = "run-recorded"
	RecoveryEnded    Point = "recovery-ended-processes"
	BranchMade       Point = "branch-made"
	WorktreeLocked   Point = "worktree-locked"
	StartSaved       Point = "start-saved"
	AttemptRecorded  Point = "attempt-recorded"
	TurnEnded        Point = "turn-ended"
	BundleAdmitted   Point = "bundle-admitted"
	WrittenBack      Point = "written-back"
	HandBackRecorded Point = "hand-back-recorded"
	WorkEnded        Point = "work-ended"
	CheckRecorded    Point = "check-recorded"
	CheckEnded       Point = "check-ended"
	ReviewRecorded   Point = "review-recorded"
	ReviewEnded      Point = "review-ended"
	VerdictRecorded  Point = "verdict-recorded"
	MergeQueued      Point = "merge-queued"
	MergeRecorded    Point = "merge-recorded"
	Merged           Point = "merged"
	Pushed           Point = "pushed"
	DeliveryRecorded Point = "delivery-recorded"
	WorkSaved        Point = "work-saved"
	OutcomeRecorded  Point = "outcome-recorded"
	PauseRecorded    Point = "pause-recorded"

	DoorOpened      Point = "door-opened"
	IndexChanged    Point = "index-changed"
	WorktreeCleared Point = "worktree-cleared"
	TreeChanged     Point = "tree-changed"
)

// The points of a piece of work on the fleet.
const (
	PieceRecorded Point = "piece-recorded"
	PieceStarted  Point = "piece-started"
	SegmentPlayed Point = "segment-played"
	PieceEnded    Point = "piece-ended"
)
