// Package crash names the gaps between a record and its effect. A build with
// the crashpoints tag dies at the one named in BELAY_CRASH_AT; in any other
// build, At does nothing.
package crash

// Point is one such gap. The crash sweep fails for one that no scenario reaches.
type Point string

// The points of a run, in the order that an attempt passes them.
const (
	RecoveryEnded    Point = "recovery-ended-processes"
	RunRecorded      Point = "run-recorded"
	PlaceRecorded    Point = "place-recorded"
	BranchMade       Point = "branch-made"
	BranchSwitched   Point = "branch-switched"
	WorktreeClaimed  Point = "worktree-claimed"
	WorktreeLocked   Point = "worktree-locked"
	StartSaved       Point = "start-saved"
	AttemptRecorded  Point = "attempt-recorded"
	BaseChecked      Point = "base-checked"
	CheckpointTaken  Point = "checkpoint-taken"
	TurnEnded        Point = "turn-ended"
	BundleAdmitted   Point = "bundle-admitted"
	WrittenBack      Point = "written-back"
	HandBackRecorded Point = "hand-back-recorded"
	WorkEnded        Point = "work-ended"
	CheckRecorded    Point = "check-recorded"
	CheckEnded       Point = "check-ended"
	GuardsRecorded   Point = "guards-recorded"
	TrialEnded       Point = "trial-ended"
	GuardsHandedBack Point = "guards-handed-back"
	GuardsStopped    Point = "guards-stopped"
	GuardsOverruled  Point = "guards-overruled"
	ReviewRecorded   Point = "review-recorded"
	ReviewEnded      Point = "review-ended"
	VerdictRecorded  Point = "verdict-recorded"
	MergeQueued      Point = "merge-queued"
	MergeHandedBack  Point = "merge-handed-back"
	CheckoutRecorded Point = "checkout-recorded"
	MergeCheckedOut  Point = "merge-checked-out"
	MergeRecorded    Point = "merge-recorded"
	FastForwarded    Point = "merge-fast-forwarded"
	Merged           Point = "merged"
	MergeAnnounced   Point = "merge-announced"
	PushRecorded     Point = "push-recorded"
	Pushed           Point = "pushed"
	DeliveryRecorded Point = "delivery-recorded"
	WorkSaved        Point = "work-saved"
	CarryWritten     Point = "carry-written"
	OutcomeRecorded  Point = "outcome-recorded"
	PlaceVacated     Point = "place-vacated"
	WaitRecorded     Point = "wait-recorded"
	PauseRecorded    Point = "pause-recorded"
)

// The points in saving work, and in clearing it away.
const (
	SnapshotTaken    Point = "snapshot-taken"
	SnapshotPushed   Point = "snapshot-pushed"
	SnapshotBranched Point = "snapshot-branched"
	SnapshotRestored Point = "snapshot-restored"
	SavedOnRequest   Point = "saved-on-request"
	DropRecorded     Point = "drop-recorded"
	DoorSaved        Point = "door-saved"
	DoorOpened       Point = "door-opened"
	IndexChanged     Point = "index-changed"
	FileDrafted      Point = "file-drafted"
	TreeChanged      Point = "tree-changed"
	AsideRecorded    Point = "aside-recorded"
	FilesSetAside    Point = "files-set-aside"
	BranchReturned   Point = "branch-returned"
	ResultKept       Point = "result-kept"
	WorktreeRecycled Point = "worktree-recycled"
	WorktreeDisowned Point = "worktree-disowned"
	WorktreeCleared  Point = "worktree-cleared"
	WorktreeSwept    Point = "worktree-swept"
)

// The points of the vault, and of taking a run back.
const (
	OldRefsCopied   Point = "old-refs-copied"
	OldRefsMoved    Point = "old-refs-moved"
	VaultCompacting Point = "vault-compacting"
	StateSaved      Point = "state-saved"
	SpanClosed      Point = "span-closed"
	UndoRecorded    Point = "undo-recorded"
	TasksUndone     Point = "tasks-undone"
	GitFilesUndone  Point = "git-files-undone"
	FilesUndone     Point = "files-undone"
	RefsUndone      Point = "refs-undone"
	StashesCleared  Point = "stashes-cleared"
	UndoApplied     Point = "undo-applied"
	GitDirBuilt     Point = "git-dir-built"
	GitDirMovedAway Point = "git-dir-moved-away"
	GitDirInPlace   Point = "git-dir-in-place"
	FilesRestored   Point = "files-restored"
)

// The points of features and pull requests.
const (
	FeatureBranchMade    Point = "feature-branch-made"
	FeatureWorktreeAdded Point = "feature-worktree-added"
	FeatureStoreMade     Point = "feature-store-made"
	FeatureRecorded      Point = "feature-recorded"
	FeatureEmptied       Point = "feature-emptied"
	FeatureUnlocked      Point = "feature-unlocked"
	FeatureRemoved       Point = "feature-removed"
	ProposalRecorded     Point = "proposal-recorded"
	RunBranchMade        Point = "run-branch-made"
	PullRequestPushed    Point = "pull-request-pushed"
	PullRequestOpened    Point = "pull-request-opened"
	PullRequestRecorded  Point = "pull-request-recorded"
)

// The points of starting a project, and of removing it.
const (
	StateDirMade  Point = "state-dir-made"
	StoreMade     Point = "store-made"
	BundleWritten Point = "bundle-written"
	VaultRenamed  Point = "vault-renamed"
	PartRemoved   Point = "part-removed"
)

// The points of the hub's requests, of a conversation's hooks, and of a reproduction.
const (
	TaskAdded         Point = "task-added"
	MessageStored     Point = "message-stored"
	RunLaunched       Point = "run-launched"
	HookWorked        Point = "hook-worked"
	ReproductionEnded Point = "reproduction-ended"
)

// The points of belay watch.
const (
	IssueTaken        Point = "issue-taken"
	FeedbackPassed    Point = "feedback-passed"
	StatusSet         Point = "status-set"
	CommentAnswered   Point = "comment-answered"
	PullRequestMerged Point = "pull-request-merged"
)

// The points of a job on the fleet.
const (
	PieceRecorded Point = "piece-recorded"
	PieceStarted  Point = "piece-started"
	SegmentPlayed Point = "segment-played"
	PieceEnded    Point = "piece-ended"
)
