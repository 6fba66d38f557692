package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/testkit/suite"
)

// TestVersions holds the stories to the git, the user and the ref format that scripts/test-versions
// or scripts/test-reftable names, or else to those of the test itself.
func TestVersions(t *testing.T) {
	t.Parallel()
	own, err := exec.Command("git", "--version").Output()
	if err != nil {
		t.Fatal(err)
	}
	git := cmp.Or(os.Getenv("BELAY_TEST_GIT"), strings.Fields(string(own))[2])
	uid := cmp.Or(os.Getenv("BELAY_TEST_UID"), strconv.Itoa(os.Geteuid()))

	t.Run("host", func(t *testing.T) {
		s := newScene(t, `id -u >"$WORK/uid"; git commit -q --allow-empty -m work; git push -q origin main; echo TASK_DONE`)
		s.sh(`git init -q --bare ../remote.git; git remote add origin "$WORK/remote.git"
			git config --global trace2.eventTarget "$WORK/trace"; belay run`)
		s.prints(`cat ../uid`, uid+"\n")
		s.prints(`git config --default= extensions.refStorage`, gittest.RefFormat()+"\n")
		trace := s.sh(`cat ../trace`)
		// One command each of belay, the agent and the remote.
		for _, name := range []string{"status", "commit", "receive-pack"} {
			s.matches(trace, `"name":"`+name+`"`)
		}
		for version := range strings.Lines(s.sh(`grep -o '"exe":"[^"]*"' ../trace >../versions; sort -u ../versions`)) {
			s.matches(version, `:"`+regexp.QuoteMeta(git)+`\b`)
		}
	})
	for _, in := range []isolation{inBubblewrap, inPodman} {
		t.Run(string(in), func(t *testing.T) {
			if in == inPodman && os.Getenv("BELAY_TEST_GIT") == "" {
				suite.FullOnly(t)
			}
			tellIsolated(t, in, "testdata/versions", "WANT_GIT="+git, "WANT_UID="+uid)
		})
	}
}
