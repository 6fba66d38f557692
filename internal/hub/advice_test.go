package hub

import "testing"

func TestAPageGivesAdviceInItsOwnWords(t *testing.T) {
	for message, want := range map[string]string{
		"task 1 is running; wait for it, or stop it with: belay task stop 1":     "task 1 is running; wait for it, or stop it with: “Stop”",
		"first move it away (belay task set-aside 2) or (belay task skip 2)":     "first move it away (“Set aside”) or (“Skip”)",
		"a command reviewer needs its command; add: --command CMD":               "a command reviewer needs its command",
		"nothing was changed; with --force, belay saves those and goes on":       "nothing was changed; only the command line can force that",
		"there is no task 9; see the ids with: belay task list":                  "there is no task 9",
		"it has no command; give it one with: belay config set command CMD":      "it has no command; give it one with: “Change”, beside the agent in the settings",
		"it is unfinished; go on with: belay run --pr":                           "it is unfinished; go on with: belay run --pr",
		"the remote has moved; run git pull --rebase, then belay review retry 3": "the remote has moved; run git pull --rebase, then belay review retry 3",
	} {
		if got := errorInPageWords(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
