package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/forgetest"
)

// teamAgent makes any merge that it is asked for, and otherwise commits a file for its attempt. It keeps each prompt, and runs $WORK/during once.
const teamAgent = `tee -a $WORK/prompts >$WORK/prompt; echo agent >>$WORK/calls
if [ -e $WORK/during ]; then mv $WORK/during $WORK/ran; . $WORK/ran; fi
merge=$(sed -n '/^# Notes from the user/,/^# New from the user/d; s/^    git merge //p' $WORK/prompt | tail -1)
if [ -n "$merge" ] && ! git merge-base --is-ancestor $merge HEAD; then
	git merge -q --no-edit $merge >&2 || { for f in $(git diff --name-only --diff-filter=U); do echo both >$f; done; git commit -qam Merge; }
else
	file=work-$BELAY_TASK_ID-$BELAY_ATTEMPT; echo work >$file; git add $file; git commit -qm $file
fi
echo "Did attempt $BELAY_ATTEMPT for @all."; echo TASK_DONE`

const teamReviewer = `cat >$WORK/reviewed; echo review >>$WORK/calls
if [ -e $WORK/reject ]; then echo '{"verdict": "request_changes", "summary": "No.", "findings": [{"severity": "major", "message": "Not yet."}]}'
else echo '{"verdict": "approve", "summary": "Fine.", "findings": []}'; fi`

// team is a clone of a forge's repository, with the gate and a check, and the people on that forge. The agent and the reviewer are scripts.
type team struct {
	scene
	forgetest.Forge
}

// onEachForge runs a test on the fake GitHub and on the real Gitea.
func onEachForge(t *testing.T, test func(team)) {
	t.Parallel()
	forgetest.Each(t, func(t *testing.T, f forgetest.Forge) { test(newTeam(t, f)) })
}

func newTeam(t *testing.T, f forgetest.Forge) team { return teamOf(newScene(t, teamAgent), f) }

func teamOf(in scene, f forgetest.Forge) team {
	s := team{in, f}
	variable, token := f.Token(forgetest.Robot)
	s.env = append(s.env, variable+"="+token, "REMOTE="+string(f.Remote(forgetest.Robot)), "MATE="+string(f.Remote(forgetest.Writer)))
	s.check(os.WriteFile(s.path("reviewer"), []byte(teamReviewer), 0o644))
	s.clone()
	return s
}

// clone replaces the project by a new clone, which knows nothing of it.
func (s team) clone() {
	s.Helper()
	s.sh(fmt.Sprintf(`find . -mindepth 1 -delete; rm -rf ~/.local/state; git clone -q $REMOTE .; : >$WORK/calls
		belay init --command 'sh -e $WORK/agent'; belay require-check 'test ! -e broken'
		belay review gate --enable --mode block --command 'sh $WORK/reviewer'
		belay config set forge.kind %s; belay config set forge.url %s`, s.Settings().Kind, s.Settings().URL))
}

// labelled opens an issue of an outsider's that a writer has labelled.
func (s team) labelled(title, body string) forge.Number {
	number := s.OpenIssue(forgetest.Reader, title, body)
	forgetest.NextSecond()
	s.Label(forgetest.Writer, number, "belay")
	return number
}

// watch makes one round, and requires its exit code and exactly these calls of the agent and the reviewer.
func (s team) watch(flags string, code int, calls string) (output string) {
	s.Helper()
	stdout, stderr := s.start("belay watch --once " + flags).exits(code)
	if got := strings.Join(strings.Fields(s.sh("cat $WORK/calls; : >$WORK/calls")), " "); got != calls {
		s.Fatalf("the round called %q, want %q\n%s%s", got, calls, stderr, stdout)
	}
	return stderr + stdout
}

// pull returns the only pull request, once the forge has noticed where its branch is.
func (s team) pull() forgetest.Pull {
	s.Helper()
	for {
		pulls := s.Pulls()
		if len(pulls) != 1 {
			s.Fatalf("the pull requests are %+v, want one", pulls)
		}
		tip := s.sh("git ls-remote $REMOTE refs/heads/" + pulls[0].Branch)
		if tip == "" || strings.HasPrefix(tip, string(pulls[0].Head)) || pulls[0].State != forge.StateOpen {
			return pulls[0]
		}
		s.sh("sleep 0.1")
	}
}

// mate is shell in which a teammate commits a file on a branch, and pushes that.
func mate(branch, file string) string {
	return fmt.Sprintf(`(cd $WORK; rm -rf mate; git clone -q -b %s $MATE mate; cd mate
		echo mate >%s; git add .; git commit -qm 'mate %[2]s'; git push -q)`, branch, file)
}

// files lists those of a commit on the forge.
func (s team) files(commit git.OID) string {
	return strings.Join(strings.Fields(s.sh("git fetch -q $REMOTE '+refs/heads/*:refs/seen/*'; git ls-tree --name-only "+string(commit))), " ")
}

// answers returns what belay has posted.
func (s team) answers(number forge.Number) []forgetest.Comment {
	return slices.DeleteFunc(s.Comments(number), func(c forgetest.Comment) bool { return c.Author != forgetest.Robot })
}

func (s team) equal(what, got, want string) {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

// isReviewed requires belay's status on a commit, once.
func (s team) isReviewed(commit git.OID) {
	s.Helper()
	if got := s.Statuses(commit); len(got) != 1 || got[0].Name != "belay/review" || got[0].State != forge.Passed {
		s.Errorf("the statuses of %s are %+v", commit.Short(), got)
	}
}

// merges makes rounds until the pull request is merged. A forge refuses for a moment while it looks for conflicts.
func (s team) merges() {
	s.Helper()
	for range 100 {
		if output := s.watch("--merge", 0, ""); !strings.Contains(output, "rules do not allow") {
			break
		}
	}
	s.equal("the pull request's state", string(s.pull().State), "merged")
}
