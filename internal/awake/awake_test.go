package awake

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/proctest"
)

// standIn puts an inhibitor on PATH that needs no login manager: like the real
// ones, it runs the command after its options. It returns what waits for its id.
func standIn(t *testing.T) (started func() string) {
	dir := t.TempDir()
	script := "#!/bin/sh\nwhile [ \"${1#-}\" != \"$1\" ]; do shift; done\necho $$ >'" + dir + "/pid'\n\"$@\"\n"
	if err := os.WriteFile(filepath.Join(dir, inhibitors()[0][0]), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return func() (pid string) {
		eventually(t, "the inhibitor starts", func() bool {
			data, err := os.ReadFile(filepath.Join(dir, "pid"))
			pid = string(data)
			return err == nil && strings.HasSuffix(pid, "\n")
		})
		time.Sleep(100 * time.Millisecond)
		if !proctest.Alive(t, pid) {
			t.Fatal("the inhibitor ended while it was held")
		}
		return pid
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestReleaseEndsTheInhibitor(t *testing.T) {
	started := standIn(t)
	release := Hold(t.Context())
	pid := started()
	release()
	eventually(t, "the inhibitor ends", func() bool { return !proctest.Alive(t, pid) })
}

func TestAKillEndsTheInhibitor(t *testing.T) {
	if os.Getenv("AWAKE_HOLDER") != "" {
		defer Hold(t.Context())()
		time.Sleep(time.Minute)
		return
	}
	started := standIn(t)
	holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), "AWAKE_HOLDER=1")
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	pid := started()
	if err := holder.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if holder.Wait() == nil {
		t.Fatal("the holder ended by itself")
	}
	eventually(t, "the inhibitor ends", func() bool { return !proctest.Alive(t, pid) })
}

func TestGNOMEIsAskedToo(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("GNOME's inhibitor is only for Linux")
	}
	dir := t.TempDir()
	script := "#!/bin/sh\necho \"$@\" >'" + dir + "/asked'\nexec cat\n"
	if err := os.WriteFile(filepath.Join(dir, "gnome-session-inhibit"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	defer Hold(t.Context())()
	eventually(t, "GNOME is asked not to suspend", func() bool {
		asked, _ := os.ReadFile(filepath.Join(dir, "asked"))
		return strings.HasPrefix(string(asked), "--inhibit suspend ")
	})
}
