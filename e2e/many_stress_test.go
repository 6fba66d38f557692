package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/testkit/suite"
)

type crowdSize struct{ tasks, jobs int }

var crowd = suite.Pick(crowdSize{tasks: 8, jobs: 8}, crowdSize{tasks: 64, jobs: 16})

// fates is what becomes of the tasks, in turn. Each task's title is its fate.
var fates = []string{"plain", "conflicts", "crashes", "rejected", "conflicts", "corrected", "forgets", "pushes"}

// crowdAgent commits one line in task-ID, under the subject "Task ID".
const crowdAgent = `
prompt=$(cat); id=$BELAY_TASK_ID
fate=$(echo "$prompt" | sed -n "s/^# Task $id: //p")
commit() { git add -A; git commit -qm "Task $id" "$@"; }
other=$(echo "$prompt" | sed -n 's/^    git merge //p')
if [ -n "$other" ]; then
	git merge -q "$other" || true
	grep -v '^[<=>]' list | sort -u >list.new; mv list.new list
	git commit -qam "Resolve $id"; echo TASK_DONE; exit
fi
echo "work $id" >"task-$id"
case $fate.$BELAY_ATTEMPT.$BELAY_TURN in
plain.*) commit ;;
conflicts.*) echo "line $id" >>list; commit ;;
crashes.1.*) commit; echo "draft $id" >"draft-$id"; kill -9 $$ ;;
crashes.*) commit --amend ;;
rejected.1.1|corrected.1.1) echo FORBIDDEN >"secret-$id"; commit ;;
corrected.*) rm "secret-$id"; commit --amend ;;
forgets.1.2) commit ;;
pushes.*) commit; git push -q origin HEAD:main || true ;;
esac
echo TASK_DONE`

const crowdReviewer = `
if grep '^+FORBIDDEN' >/dev/null; then
	echo '{"verdict": "request_changes", "summary": "A secret.", "findings": [{"severity": "blocker", "message": "Take it out."}]}'
else
	echo '{"verdict": "approve", "summary": "Fine.", "findings": []}'
fi`

func TestCrowdOfTasks(t *testing.T) {
	s := newScene(t, crowdAgent)
	if suite.Full {
		s.detectRaces()
	}
	s.env = append(s.env, "REVIEWER="+crowdReviewer)
	s.sh(`echo 'line 0' >list; git add list; git commit -qm 'Add the list'
		git init -q --bare ../remote.git; git remote add origin "$WORK/remote.git"; git push -qu origin main
		echo mine >>README.md; echo mine >notes
		belay require-committed pushed; belay require-check '! grep "^[<=>]" list'
		belay review gate --enable --max-fix-rounds 1 --command "$REVIEWER"; belay task skip 1`)
	ids := map[string][]int{}
	for i := range crowd.tasks {
		fate := fates[i%len(fates)]
		ids[fate] = append(ids[fate], i+2)
		s.sh("belay task add " + fate)
	}

	s.matches(s.runCrowd(), `handed back: it conflicts with main in list`)
	s.crowdEnded(ids, map[string]string{"crashes": "agent_exited", "rejected": "review_rejected"})
	for _, id := range ids["crashes"] {
		saved := fmt.Sprintf(`$(git vault for-each-ref --format='%%(refname)' refs/belay/recovered | grep -E '/task-%d\b')`, id)
		s.prints(fmt.Sprintf("git vault show %s:task-%d %[1]s:draft-%[2]d", saved, id), fmt.Sprintf("work %d\ndraft %[1]d\n", id))
	}

	var decisions []struct{ ID int }
	s.decode("belay decision list --json", &decisions)
	for _, d := range decisions {
		s.sh(fmt.Sprintf("belay decision resolve %d recover", d.ID))
	}
	s.runCrowd()
	s.crowdEnded(ids, map[string]string{"rejected": "review_rejected"})
	for _, id := range ids["crashes"] {
		s.prints(fmt.Sprintf("git show main:draft-%d", id), fmt.Sprintf("draft %d\n", id))
	}
	s.lacks(s.sh("git worktree list --porcelain"), "locked.*")
}

// runCrowd has no deadline but the test's own, since the race detector is slow.
func (s scene) runCrowd() (events string) {
	s.Helper()
	run := exec.CommandContext(s.Context(), "sh", "-c", fmt.Sprint("exec belay run -j ", crowd.jobs))
	run.Dir, run.Env = s.path("repo"), s.env
	output, err := run.CombinedOutput()
	if run.ProcessState.ExitCode() != 1 {
		s.Fatalf("the run: %v, want exit status 1\n%s", err, output)
	}
	const lockError = `(?i).*(\.lock\b|cannot lock|could not lock|database is locked|SQLITE_BUSY).*`
	s.lacks(string(output)+s.sh("find .belay/artifacts -type f -exec cat {} +"), lockError)
	s.lacks(string(output), `.*note:.*`)
	return string(output)
}

// crowdEnded requires the tasks of the fates in failed to have that reason and
// their commit on their own branch alone, and every other to be on main once.
func (s scene) crowdEnded(ids map[string][]int, failed map[string]string) {
	s.Helper()
	var tasks []struct {
		ID                    int
		Title, Status, Reason string
	}
	s.decode("belay task list --json", &tasks)
	if len(tasks) != 1+crowd.tasks {
		s.Fatalf("%d tasks are listed", len(tasks))
	}
	subjects := s.sh("git log --format=%s main")
	for _, t := range tasks[1:] {
		status, times, branch := "done", 1, "main"
		if failed[t.Title] != "" {
			status, times, branch = "failed", 0, fmt.Sprintf(`$(git branch --format='%%(refname)' --list 'belay/task-%d-*')`, t.ID)
		}
		if got := strings.Count(subjects, fmt.Sprintf("Task %d\n", t.ID)); t.Status != status || t.Reason != failed[t.Title] || got != times {
			s.Fatalf("%+v is on main %d times\n%s", t, got, s.sh(fmt.Sprint("belay task show ", t.ID)))
		}
		s.prints(fmt.Sprintf("git show %s:task-%d", branch, t.ID), fmt.Sprintf("work %d\n", t.ID))
	}
	lines := []string{"line 0\n"}
	for _, id := range ids["conflicts"] {
		lines = append(lines, fmt.Sprintf("line %d\n", id))
	}
	slices.Sort(lines)
	s.prints("sort list", strings.Join(lines, ""))
	s.lacks(s.sh("git log -p main; git -C ../remote.git log -p --all"), "FORBIDDEN")
	s.prints("git -C ../remote.git for-each-ref --format='%(refname) %(objectname)'", "refs/heads/main "+s.sh("git rev-parse main"))
	s.prints("git status --short; cat README.md notes", " M README.md\n?? notes\nreadme\nmine\nmine\n")
	s.prints("git fsck --no-dangling; git vault fsck --no-dangling; find .git -name '*.lock' ! -path '.git/belay*'; "+locksInVault, "")
}
