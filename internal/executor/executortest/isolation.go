package executortest

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/task"
)

func refuses(t *testing.T, s Subject) {
	p := NewProject(t, "")
	mount := func(entry string) string { return fmt.Sprintf("mounts: [%q]", entry) }
	refusals := map[string]string{
		mount(p.Root.Path("../absent")):              "does not exist",
		mount("~"):                                   "your whole home",
		mount(p.Root.Dir):                            "stay outside",
		mount(p.Root.Path(".git/config")):            "stay outside",
		mount(p.Root.Path(".belay/worktrees")):       "stay outside",
		mount(p.Root.Path("tracked") + ":rw"):        "writable",
		mount(p.Root.Path("tracked") + ":/belay/in"): "the sandbox's own",
		"privileged: true":                           "privileged",
	}
	if !s.Limits {
		refusals["limits: {memory: 1GB}"], refusals["limits: {processes: 100}"] = "limits.memory", "limits.processes"
	}
	for content, cause := range refusals {
		p.SetPolicy(content)
		if _, err := s.Open(t, p); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), policy.File) {
			t.Errorf("with %s the error is %v; want the file and %q", content, err, cause)
		}
	}
}

func showsWhatIsNamed(t *testing.T, s Subject) {
	p := NewProject(t, "")
	beside := p.Root.In("..")
	beside.Sh(`mkdir 'in, "quoted"' out; echo shown >'in, "quoted"/file'; echo hidden >other`)
	p.SetPolicy(fmt.Sprintf("mounts: [%q, %q]\nenv: [GREETING=hello there, BELAY_TEST_OUTSIDE]",
		beside.Path(`in, "quoted"`)+":/data", beside.Path("out")+":/out:rw"))
	e, err := s.Open(t, p)
	must(t, err)
	// The tests' own environment has both variables.
	trial{p, e}.prints(fmt.Sprintf(`cat /data/file; echo "$GREETING, $BELAY_TEST_OUTSIDE, ${GIT_CEILING_DIRECTORIES-unset}"; echo written >/out/file
		touch /data/file 2>/dev/null && echo /data is writable
		for path in %q %q %q; do test ! -e "$path" || echo "$path is visible"; done`, beside.Path("other"), p.Root.Dir, os.Getenv("HOME")+"/.gitconfig"),
		"shown\nhello there, 1, unset\n")
	equal(t, "the writable mount's file", beside.Sh("cat out/file"), "written")
}

func timeIsLimited(t *testing.T, s Subject) {
	r := begin(t, s, "limits: {time: 500ms}", string(newSleeper()))
	exit, _ := r.exec(r.Command(string(newSleeper())))
	equal(t, "the limit that the command ran into", exit.TimedOut, 500*time.Millisecond)
	result := r.work(t.Context(), r.spec(), &recorder{})
	equal(t, "the reason", result.Reason, task.TimedOut)
	contains(t, "its explanation", result.Why, "limits.time")
}

// limited skips the test where the executor says that this machine does not let it enforce a limit.
func limited(t *testing.T, s Subject, limit string) trial {
	p := NewProject(t, "limits: {"+limit+"}")
	e, err := s.Open(t, p)
	must(t, err)
	_, err = e.Exec(t.Context(), p.Command("true"), &recorder{})
	if err != nil && os.Getuid() != 0 && strings.Contains(err.Error(), "does not enforce") {
		t.Skip("skipped:", err)
	}
	return trial{p, e}
}

func memoryIsLimited(t *testing.T, s Subject) {
	r := limited(t, s, "memory: 200MiB")
	_, output := r.exec(r.Command(`for size in 20M 400M; do dd if=/dev/zero of=/dev/null bs=$size count=1 2>/dev/null; echo "$size: $?"; done`))
	contains(t, "the output", output, "20M: 0\n")
	contains(t, "the output", output, "400M: 137\n")
}

func processesAreLimited(t *testing.T, s Subject) {
	r := limited(t, s, "processes: 80")
	// The inner shell gives up at the first fork that fails.
	_, output := r.exec(r.Command(`sh -c 'n=0; while test $n -lt 160; do sleep 100 & n=$((n+1)); echo $n >started; done'`))
	contains(t, "the output", output, "fork")
	if started, err := strconv.Atoi(r.Tree.Sh("cat started")); err != nil || started < 10 || started >= 80 {
		t.Errorf("%d processes started (%v), want a good part of 80", started, err)
	}
}
