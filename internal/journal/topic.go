package journal

// Topic is a group of types of event, for a person to filter by.
type Topic string

// The topics.
const (
	Problems  Topic = "problems"
	Reviews   Topic = "reviews"
	Published Topic = "published"
	SavedWork Topic = "saved"
	Runs      Topic = "runs"
	Settings  Topic = "settings"
)

// Topics lists the topics.
func Topics() []Topic { return []Topic{Problems, Reviews, Published, SavedWork, Runs, Settings} }

// Types lists the topic's types. It is nil for "", which stands for all.
func (t Topic) Types() []Type {
	return map[Topic][]Type{
		Problems:  {SessionPaused, SessionFailed, SessionWaiting, JanitorFailed, NotifyFailed, TaskHandedBack, TaskAborted, TaskFailed, TaskWaiting},
		Reviews:   {Reviewed, ReviewRound, TaskFlagged, GuardOverruled, TaskChecked},
		Published: {PushDelivered, TaskMerged, Proposing, PullRequest, PullRequestChanged, Watched, WorkPushed},
		SavedWork: {WorkSaved, WorkRestored, WorkDropped, WorkGivenUp, DecisionOpened, DecisionResolved, TaskSetAside, TaskUndone, TaskRedone},
		Runs:      {SessionStarted, SessionPaused, SessionWaiting, StopAsked, SessionEnded, SessionFailed, LocksRemoved, CheckoutCutOff, Planning},
		Settings:  {SettingChanged, TokenChanged},
	}[t]
}
