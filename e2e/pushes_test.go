package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/testkit/gitea"
	"github.com/belay-run/belay/internal/testkit/suite"
)

func TestPushes(t *testing.T) {
	t.Parallel()
	tellPushes(t, "testdata/pushes")
}

func TestGuards(t *testing.T) {
	t.Parallel()
	tellPushes(t, "testdata/guards")
}

func TestPushesOverHTTP(t *testing.T) {
	suite.FullOnly(t)
	t.Parallel()
	server := gitea.Start(t)
	user := server.CreateUser("tester")
	project := server.CreateRepo(user, "project")
	server.Protect(project, gitea.Protection{Branch: "release"})
	tellPushes(t, "testdata/pushes/forge", "HOST="+strings.TrimPrefix(server.URL, "http://"),
		"FORGE_DIR="+project.Dir, "SECRET="+server.CreateToken(user, "write:repository"))
}

// pushTools are on the PATH of every story about pushes.
var pushTools = map[string]string{
	// save NAME commits a new file.
	"save": `echo "content of $1" >"$1"; git add "$1"; git commit -qm "Add $1"`,
	// held COMMAND... fails unless the command is answered by the hold.
	"held": `if out=$("$@" 2>&1); then echo "$out"; exit 1; fi
		echo "$out"; echo "$out" | grep -q 'remote rejected.*held by belay.*do not retry'`,
	// refused COMMAND... fails unless a guard answers the command.
	"refused": `if out=$("$@" 2>&1); then echo "$out"; exit 1; fi
		echo "$out"; echo "$out" | grep -q "remote rejected.* by belay's .* guard"`,
	// token prints a credential that the scanner knows, which no file of this repository holds.
	"token": `echo "gh""p_$(echo "$WORK$1" | git hash-object --stdin | cut -c 1-12)Zq8Xw3Lk7Tn5Rv2Ym9Hs4Jg6"`,
	// teammate NAME pushes a commit from another clone.
	"teammate": `unset GIT_CONFIG_PARAMETERS GIT_CONFIG_SYSTEM; git clone -q "$WORK/remote.git" "$WORK/by-$1"; cd "$WORK/by-$1"; save "$1"; git push -q`,
	// Task N runs $WORK/taskN.
	"coder": `cat >"$WORK/prompt"; sh -ex "$WORK/task$BELAY_TASK_ID" >>"$WORK/coder.log" 2>&1 || { cat "$WORK/coder.log" >&2; exit 1; }
		echo TASK_DONE`,
	// $WORK/meanwhile is what happens elsewhere during one review.
	"reviewer": `cat >"$WORK/reviewed"
		if [ -f "$WORK/meanwhile" ]; then env -i HOME="$HOME" PATH="$PATH" WORK="$WORK" sh -e "$WORK/meanwhile" >&2; rm "$WORK/meanwhile"; fi
		if [ "$(cat "$WORK/verdict")" = approve ]; then echo '{"verdict": "approve", "summary": "Fine.", "findings": []}'
		else echo '{"verdict": "request_changes", "summary": "No.", "findings": [{"severity": "major", "message": "Not yet."}]}'; fi`,
	// Every ref, object and LFS file of every remote.
	"remotes": `for dir in "$WORK"/*.git; do echo "$dir"; git --git-dir="$dir" for-each-ref
		git --git-dir="$dir" cat-file --batch-all-objects --batch-check; find "$dir/" -type f -path '*/lfs/objects/*'; done`,
}

func tellPushes(t *testing.T, dir string, vars ...string) {
	cmds := commands()
	maps.Copy(cmds, map[string]command{"gated": gatePushes, "rejected": pushesRejected, "approved": pushesApproved, "holds": remoteHolds})
	testscript.Run(t, testscript.Params{Dir: dir, Cmds: cmds, RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		env.Vars = append(env.Vars, vars...)
		err := setUp(env)
		for name, script := range pushTools {
			if err == nil {
				err = os.WriteFile(filepath.Join(env.WorkDir, "bin", name), []byte("#!/bin/sh -e\n"+script+"\n"), 0o755)
			}
		}
		return err
	}})
}

// gated makes the directory a project whose gate blocks.
func gatePushes(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("belay", "init", "--command", "coder"))
	ts.Check(ts.Exec("belay", "review", "gate", "--enable", "--mode", "block", "--command", "reviewer"))
}

func setPushVerdict(ts *testscript.TestScript, verdict string) {
	ts.Check(os.WriteFile(filepath.Join(ts.Getenv("WORK"), "verdict"), []byte(verdict), 0o644))
}

// rejected adds a task and runs it into a rejection, which must leave every remote as it was.
func pushesRejected(ts *testscript.TestScript, _ bool, _ []string) {
	id, _ := strconv.Atoi("0" + ts.Getenv("TASK"))
	ts.Setenv("TASK", strconv.Itoa(id+1))
	ts.Check(ts.Exec("remotes"))
	before := ts.ReadFile("stdout")
	setPushVerdict(ts, "reject")
	ts.Check(ts.Exec("belay", "task", "add", "Push"))
	exits(ts, false, []string{"1", "belay", "run"})
	wantTaskOutcome(ts, "review_rejected")
	ts.Check(ts.Exec("remotes"))
	if after := ts.ReadFile("stdout"); after != before {
		ts.Fatalf("a remote changed without an approval; it was:\n%s", before)
	}
}

// approved [REASON] repeats the latest task's review with an approval. The task must
// end done, or fail for the reason. stdout is then that of task show.
func pushesApproved(ts *testscript.TestScript, _ bool, args []string) {
	setPushVerdict(ts, "approve")
	exits(ts, false, []string{strconv.Itoa(len(args)), "belay", "review", "retry", ts.Getenv("TASK")})
	wantTaskOutcome(ts, append(args, "done")[0])
}

func wantTaskOutcome(ts *testscript.TestScript, outcome string) {
	ts.Check(ts.Exec("belay", "task", "show", ts.Getenv("TASK")))
	_, status, _ := strings.Cut(ts.ReadFile("stdout"), "Status:")
	if status, _, _ = strings.Cut(status, "\n"); !strings.Contains(status, outcome) {
		ts.Fatalf("the task is %s, want %s", strings.TrimSpace(status), outcome)
	}
}

// holds NAME REF[=REV]... checks that $WORK/NAME.git has exactly these refs, each at what
// the current repository calls REV (or REF), and no object that they or their past do not reach.
func remoteHolds(ts *testscript.TestScript, _ bool, args []string) {
	lines := func(args ...string) []string {
		ts.Check(ts.Exec("git", args...))
		return strings.FieldsFunc(ts.ReadFile("stdout"), func(r rune) bool { return r == '\n' })
	}
	var names, revs []string
	for _, arg := range args[1:] {
		name, rev, given := strings.Cut(arg, "=")
		if !given {
			rev = name
		}
		names, revs = append(names, name), append(revs, rev)
	}
	want := lines(append([]string{"rev-parse"}, revs...)...)
	for i := range want {
		want[i] = names[i] + " " + want[i]
	}
	remote := "--git-dir=" + filepath.Join(ts.Getenv("WORK"), args[0]+".git")
	got := lines(remote, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)")
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		ts.Fatalf("%s has %q, want %q", args[0], got, want)
	}
	// $GONE names the commits that the story has the remote lose.
	reached := lines(slices.Concat([]string{remote, "rev-list", "--objects", "--all"}, strings.Fields(ts.Getenv("GONE")))...)
	if all := lines(remote, "cat-file", "--batch-all-objects", "--batch-check"); len(all) != len(reached) {
		ts.Fatalf("%s has %d objects, and its refs reach %d", args[0], len(all), len(reached))
	}
}
