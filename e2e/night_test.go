package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/testkit/suite"
)

func TestNight(t *testing.T) { tell(t, "testdata/night") }

// mishap is shell that prints what the seed has in store for this call of the script $1, and counts the call.
const mishap = `mishap() { echo >>$WORK/$1.calls; sed -n "$(wc -l <$WORK/$1.calls)p" $WORK/$1.fate; }
crash() { kill -9 $(cat $WORK/pid); exit 75; }
`

// nightCoder works in two steps, so that a mishap in between leaves work for another agent to finish.
const nightCoder = mishap + `cat >/dev/null; fate=$(mishap $1); file=task-$BELAY_TASK_ID
case $fate in
limit) exit 75 ;;
reset) echo "Claude AI usage limit reached|$(( $(date +%s) + 1 ))"; exit ;;
esac
test -e $file || echo $BELAY_TASK_ID >$file
case $fate in
midway) exit 75 ;;
crash) crash ;;
esac
git add $file; git diff --cached --quiet || git commit -qm "Task $BELAY_TASK_ID"
echo TASK_DONE
`

const nightReviewer = mishap + `cat >/dev/null
case $(mishap reviewer) in
limit) exit 75 ;;
reset) echo "Claude AI usage limit reached|$(( $(date +%s) + 1 ))"; exit ;;
crash) crash ;;
esac
echo '{"verdict": "approve", "summary": "Fine.", "findings": []}'
`

// nightRemote is the remote's hook before a push lands, and after. Its parent is the server's end of the connection.
const nightRemote = "#!/bin/sh\n" + mishap + `cat >/dev/null
case $(mishap $(basename $0)) in
drop) kill -9 $PPID ;;
crash) crash ;;
esac
`

// The agents and the reviewer are scripts. Git, the remote and belay are real.
func TestAWholeNight(t *testing.T) {
	const tasks = 40
	for seed, flags := range []string{"-j 3", "", "--git"} {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			if seed > 0 {
				suite.FullOnly(t)
			}
			s, r := newScene(t, ""), rand.New(rand.NewPCG(uint64(seed), 0))
			fates := map[string][]string{
				"coder": {"limit", "reset", "midway", "limit", "midway", "crash"}, "fallback": {"limit", "midway"},
				"reviewer": {"limit", "limit", "limit", "reset", "crash"}, "pre-receive": {"drop", "drop", "drop", "crash"}, "post-receive": {"drop", "drop"},
			}
			for _, name := range slices.Sorted(maps.Keys(fates)) {
				// Each mishap comes within the calls that the night is sure to make.
				fate := append(fates[name], make([]string, map[bool]int{true: 1, false: 10}[name == "fallback"])...)
				r.Shuffle(len(fate), func(i, j int) { fate[i], fate[j] = fate[j], fate[i] })
				fates[name] = fate
				s.check(os.WriteFile(s.path(name+".fate"), []byte(strings.Join(fate, "\n")+"\n"), 0o644))
			}
			push := "git push -q origin HEAD 2>/dev/null || true\necho TASK_DONE"
			if flags != "" {
				push = "echo TASK_DONE"
			}
			for name, script := range map[string]string{"agent": strings.Replace(nightCoder, "echo TASK_DONE", push, 1), "reviewer": nightReviewer, "hook": nightRemote} {
				s.check(os.WriteFile(s.path(name), []byte(script), 0o755))
			}
			s.sh(fmt.Sprintf(`git init -qb main --bare ../remote.git; git remote add origin $WORK/remote.git; git push -qu origin main
				cp $WORK/hook ../remote.git/hooks/pre-receive; cp $WORK/hook ../remote.git/hooks/post-receive
				belay config set command 'sh -e $WORK/agent coder'; belay config set fallback.command 'sh -e $WORK/agent fallback'
				belay review gate --enable --command 'sh -e $WORK/reviewer'; belay require-committed pushed; belay require-check 'test -e README.md'
				seq 2 %d | sed 's/.*/- Number &/' | belay task import -`, tasks))

			crashes := 0
			for ; ; crashes++ {
				run := s.start("echo $$ >$WORK/pid; exec belay run --retry-wait 20ms " + flags)
				if run.Wait() == nil {
					break
				} else if run.ProcessState.ExitCode() != killed || crashes > 3 {
					t.Fatalf("the run ended with %d\n%s%s", run.ProcessState.ExitCode(), &run.stderr, &run.stdout)
				}
			}

			for name, fate := range fates {
				if calls := strings.Count(s.sh("cat $WORK/"+name+".calls"), "\n"); calls < len(fate) {
					t.Errorf("%s had %d calls, and did not meet all of %q", name, calls, fate)
				}
			}
			once := s.sh(fmt.Sprint("seq ", tasks))
			s.prints(`git -C ../remote.git log --format=%s main | sed -n 's/^Task //p' | sort -n`, once)
			s.prints(`git -C ../remote.git ls-tree --name-only main | sed -n 's/^task-//p' | sort -n`, once)
			s.prints(`belay events | sed -n 's/.* task \([0-9]*\) done.*/\1/p' | sort -n`, once)
			s.prints(`git status --porcelain; git stash list; git diff --stat HEAD origin/main`, "")
			var status struct {
				Tasks         map[string]int
				OpenDecisions int `json:"open_decisions"`
			}
			if s.decode("belay status --json", &status); status.Tasks["done"] != tasks || status.OpenDecisions > 0 || crashes == 0 {
				t.Errorf("after %d crashes: %+v", crashes, status)
			}
		})
	}
}
