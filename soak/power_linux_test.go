package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/testkit/suite"
)

// TestPowerCut puts the project on an ext4 disk in a file, and cuts that off at a random moment of a command, or just after it.
// What was not synced is lost. Once the machine has started again, the user goes on. The remote is another machine.
func TestPowerCut(t *testing.T) {
	suite.FullOnly(t)
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("skipped: only root can mount a disk")
	}
	if os.Getenv(sharedVariable) == "" {
		inNamespace(t, "--mount")
		return
	}
	t.Run("the cut loses what was not synced", func(t *testing.T) {
		s, image := onPoweredDisk(t, oneTask)
		s.sh("echo kept >synced; sync synced .; echo lost >unsynced")
		s.check(s.cutPower(keepNames))
		s.boot(image)
		s.prints("cat synced unsynced", "kept")
	})
	// The moments in which git writes working files are too short for chance to find.
	for _, text := range []string{"ungated,0,merge-recorded:1", "branch,0,merge-recorded:1", "worktrees,0,place-recorded:1"} {
		for wait := 2; wait <= 60; wait += max(2, 20-*kills/10) {
			tr := parseTrial(t, fmt.Sprintf("%s+%dms", text, wait))
			t.Run(tr.String(), func(t *testing.T) {
				t.Parallel()
				losePower(t, tr.scenario, tr.step, tr.moments[0], keepNames)
			})
		}
	}
	turns := onOneDisk()
	for i := range uint64(max(*kills/10, 4)) {
		own := *seed + i
		sc := turns[(own-1)%uint64(len(turns))]
		t.Run(fmt.Sprintf("%d-%s", own, sc.name), func(t *testing.T) {
			t.Parallel()
			defer func() {
				if t.Failed() {
					t.Logf("repeat it with: go test -tags full ./soak -run TestPowerCut -seed %d", own)
				}
			}()
			random := rand.New(rand.NewPCG(own, 2))
			step, m := draw(random, rehearse(t, sc))
			if random.IntN(4) == 0 {
				m.delay = patience
			}
			losePower(t, sc, step, m, []loss{loseNames, keepNames}[random.IntN(2)])
		})
	}
}

func losePower(t *testing.T, sc scenario, step int, m moment, how loss) {
	s, image := onPoweredDisk(t, sc)
	for i, st := range sc.steps[:step] {
		// What the user has done is long on the disk, and what belay has done must be.
		if s.play(sc.steps[i : i+1]); st.prelude {
			s.sh("sync -f . ..")
		}
	}
	fmt.Fprintf(&s.log, "the power fails %s after %s, with loss %d\n", m.delay, m.after, how)
	st := sc.steps[step]
	e := s.give(st, &mishap{m, func() error { return s.cutPower(how) }})
	if !e.struck {
		s.check(s.cutPower(how))
	}
	s.boot(image)
	if e.code != st.exits || e.code == killed {
		s.goOn(st, false)
	}
	s.play(sc.steps[step+1:])
	s.verify()
}

// onPoweredDisk returns a scene in which git and the agent sync, and the file that is its disk.
func onPoweredDisk(t *testing.T, sc scenario) (s *scene, image string) {
	s = emptyScene(t, sc)
	image = s.path("image")
	s.run("mkfs.ext4", "-q", "-b", "4096", "-i", "16384", image, "128M")
	s.mountDisk("-o", "loop", image)
	s.Cleanup(s.keepDisk)
	s.fill()
	s.env = append(s.env, gittest.Syncing+"=1")
	s.sh(`touch "$STAGE/syncing"; sync -f .`)
	return s, image
}

// loss is a flag of ext4's call that shuts a file system down. Unsynced content is lost with either.
type loss int

const (
	// keepNames has the journal written first, as the kernel does every five seconds. New files are then there, but empty.
	keepNames loss = 1
	loseNames loss = 2

	shutdown = 0x8004587d
)

// cutPower ends the scene's processes all at once, so that none can react, and then its disk.
func (s *scene) cutPower(how loss) error {
	for _, sig := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		if err := s.signalAll(sig); err != nil {
			return err
		}
	}
	disk, err := os.Open(s.path("repo"))
	if err != nil {
		return err
	}
	return errors.Join(unix.IoctlSetPointerInt(int(disk.Fd()), shutdown, int(how)), disk.Close())
}

// signalAll spares the remote's processes, and goes on until it finds no new one.
func (s *scene) signalAll(sig syscall.Signal) error {
	for done, more := map[int]bool{}, true; more; {
		all, err := s.processes()
		if err != nil {
			return err
		}
		more = false
		for pid := range all {
			dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid)) // It may have ended.
			if done[pid] || dir == s.path("remote.git") {
				continue
			}
			done[pid], more = true, true
			if err := syscall.Kill(pid, sig); err != nil && !errors.Is(err, syscall.ESRCH) {
				return err
			}
		}
	}
	return nil
}

// boot mounts the disk again. Later commands run in a time namespace, in which the machine has only just started.
func (s *scene) boot(image string) {
	if left := s.leftRunning(); len(left) > 0 {
		s.Fatalf("processes have outlived the power: %q", left)
	}
	for _, name := range onDisk {
		s.run("umount", "--lazy", s.path(name))
	}
	// A copy, since a process that another test is starting may keep the old mount for a moment.
	s.run("cp", "--sparse=always", image, image+".again")
	s.mountDisk("-o", "loop", image+".again")
	var up unix.Timespec
	s.check(unix.ClockGettime(unix.CLOCK_BOOTTIME, &up))
	// The namespace's offset is in whole seconds.
	time.Sleep(time.Second - time.Duration(up.Nsec) + 20*time.Millisecond)
	s.afterBoot = []string{"unshare", "--time", fmt.Sprint("--boottime=", -(up.Sec + 1))}
}
