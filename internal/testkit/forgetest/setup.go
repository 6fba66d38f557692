package forgetest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

// remoteURL is that of an owner's repository on a server, with a token as the password.
func remoteURL(server string, owner forge.Login, token string) git.URL {
	return git.URL(fmt.Sprintf("http://git:%s@%s/%s/%s.git", token, strings.TrimPrefix(server, "http://"), owner, Name))
}

func pushFirstCommit(t testing.TB, remote git.URL) {
	t.Helper()
	repo := gittest.New(t)
	repo.Write("README.md", "# "+Name+"\n")
	repo.Git("add", "README.md")
	repo.Git("-c", "user.name=Owner", "-c", "user.email=owner@example.invalid", "commit", "--quiet", "--message=Start the project")
	repo.Git("push", "--quiet", string(remote), "HEAD:refs/heads/main")
}

// statusWords are the states of a check as both forges spell them.
var statusWords = map[forge.CheckState]string{forge.Pending: "pending", forge.Passed: "success", forge.Failed: "failure"}

func checkState(word string) forge.CheckState {
	for state, each := range statusWords {
		if each == word {
			return state
		}
	}
	return forge.CheckState(word)
}

func pullState(open, merged bool) forge.State {
	switch {
	case merged:
		return forge.StateMerged
	case open:
		return forge.StateOpen
	}
	return forge.StateClosed
}
