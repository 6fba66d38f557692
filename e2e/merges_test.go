package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/testkit/gittest"
)

// mergeTools are on the PATH of every story about merges.
var mergeTools = map[string]string{
	// save NAME [CONTENT] commits a file, with its content as the subject.
	"save": `echo "${2:-$1}" >"$1"; git add -f "$1"; git commit -qm "${2:-$1}"`,
	// user SCRIPT is what the user does in the project meanwhile, and mate SCRIPT what a teammate pushes.
	"user": `cd "$WORK/repo"; exec env -i HOME="$HOME" PATH="$PATH" WORK="$WORK" sh -ec "$1"`,
	"mate": `user 'cd ..; rm -rf mate; git clone -q remote.git mate; cd mate; '"$1"'; git push -q'`,
	// resolve NAME CONTENT makes the merge that the prompt asks for.
	"resolve": `if $(grep '^    git merge' "$WORK/prompt"); then exit 1; fi; save "$@"`,
	// A turn runs $WORK/taskID.ATTEMPT.TURN, or else $WORK/taskID.
	"coder": `echo agent >>"$WORK/calls"; tee "$WORK/prompt$BELAY_TASK_ID" >"$WORK/prompt"; script=$WORK/task$BELAY_TASK_ID
		if [ -f "$script.$BELAY_ATTEMPT.$BELAY_TURN" ]; then script=$script.$BELAY_ATTEMPT.$BELAY_TURN; fi
		SIGNAL=TASK_DONE; exec 3>&1 1>&2; . "$script"; echo $SIGNAL >&3`,
	// told TEXT succeeds if the turn's prompt has the text.
	"told": `grep -qF -- "$1" "$WORK/prompt$BELAY_TASK_ID"`,
	// hang NAME makes $WORK/NAME.hangs, and waits for $WORK/NAME.go.
	"hang": `touch "$WORK/$1.hangs"; until [ -e "$WORK/$1.go" ] || [ ! -d "$WORK" ]; do sleep 0.05; done`,
	// during WHAT runs $WORK/during-WHAT.N at the nth call of that kind since the last "called".
	"during": `echo $1 >>"$WORK/calls"; script=$WORK/during-$1.$(grep -c $1 "$WORK/calls")
		if [ -f "$script" ]; then mv "$script" "$script.ran"; sh -e "$script.ran" >&2; fi`,
	"reviewer": `cat >"$WORK/reviewed"; during review
		if [ -e "$WORK/reject" ]; then echo '{"verdict": "request_changes", "summary": "No.", "findings": [{"severity": "major", "message": "Not yet."}]}'
		else echo '{"verdict": "approve", "summary": "Fine.", "findings": []}'; fi`,
	// The check wants each file that a *.needs file names.
	"checker": notOnTheBase + `during check; for name in $(cat /dev/null *.needs 2>/dev/null); do test -e $name || { echo "$name is missing"; exit 1; }; done`,
}

// TestMerges tells each story with the review gate on and off.
func TestMerges(t *testing.T) {
	t.Parallel()
	for _, gate := range []string{"gated", "ungated"} {
		t.Run(gate, func(t *testing.T) { tellScripted(t, "testdata/merges", gate) })
	}
}

// tellScripted tells stories that have the mergeTools. gate is "gated" or "ungated".
func tellScripted(t *testing.T, dir, gate string) {
	t.Parallel()
	cmds := commands()
	maps.Copy(cmds, map[string]command{"project": mergeProject, "next": mergeNext, "ended": mergeEnded, "called": mergeCalled, "history": mergeHistory})
	testscript.Run(t, testscript.Params{
		Dir: dir, Cmds: cmds, RequireExplicitExec: true,
		Condition: func(name string) (bool, error) { return name == gate || name == gittest.RefFormat(), nil },
		Setup: func(env *testscript.Env) error {
			env.Setenv("GATE", gate)
			err := setUp(env)
			for name, script := range mergeTools {
				if err == nil {
					err = os.WriteFile(filepath.Join(env.WorkDir, "bin", name), []byte("#!/bin/sh -e\n"+script+"\n"), 0o755)
				}
			}
			return err
		},
	})
}

// project is repo with belay set up. The remote logs each update in $WORK/received.
func mergeProject(ts *testscript.TestScript, _ bool, _ []string) {
	repo(ts, false, nil)
	ts.Check(ts.Exec("sh", "-ec", `belay init --command coder
		if [ $GATE = gated ]; then belay review gate --enable --mode block --command reviewer; fi
		cd ../remote.git/hooks; printf '#!/bin/sh\ncat >>../received\n' >post-receive; chmod +x post-receive; touch "$WORK/received"`))
}

// next CODE FLAGS... adds a task, and requires an exit code of belay run.
func mergeNext(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("belay", "task", "add", "Work"))
	exits(ts, false, append([]string{args[0], "belay", "run"}, args[1:]...))
}

// ended ID OUTCOME requires a task's status or reason. stdout is then that of task show.
func mergeEnded(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv("TASK", args[0])
	wantTaskOutcome(ts, args[1])
}

// called WHO... requires these calls since the last time. Without the gate there is no review.
func mergeCalled(ts *testscript.TestScript, _ bool, want []string) {
	want = slices.DeleteFunc(want, func(who string) bool { return who == "review" && ts.Getenv("GATE") != "gated" })
	path := filepath.Join(ts.Getenv("WORK"), "calls")
	if got := strings.Fields(ts.ReadFile(path)); !slices.Equal(got, want) {
		ts.Fatalf("called %q, want %q", got, want)
	}
	ts.Check(os.WriteFile(path, nil, 0o644))
}

// history BRANCH SUBJECT... requires exactly these commits after the first, in any order
// and apart from merges. remote:BRANCH is the remote's.
func mergeHistory(ts *testscript.TestScript, _ bool, args []string) {
	branch, remote := strings.CutPrefix(args[0], "remote:")
	dir := "."
	if remote {
		dir = filepath.Join(ts.Getenv("WORK"), "remote.git")
	}
	ts.Check(ts.Exec("git", "-C", dir, "log", "--min-parents=1", "--no-merges", "--format=%s", branch, "--"))
	if got := slices.Sorted(strings.FieldsSeq(ts.ReadFile("stdout"))); !slices.Equal(got, slices.Sorted(slices.Values(args[1:]))) {
		ts.Fatalf("%s has %q, want %q", args[0], got, args[1:])
	}
}
