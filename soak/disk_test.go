package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay-run/belay/internal/testkit/suite"
)

// TestFullDisk fills the project's disk at a random moment of a command. Once there is room again, the user goes on.
func TestFullDisk(t *testing.T) {
	suite.FullOnly(t)
	t.Parallel()
	if os.Getenv(sharedVariable) == "" {
		inNamespace(t)
		return
	}
	count, turns := max(*kills/10, 2), scenarios()
	for i := range uint64(count) {
		own := *seed + i
		sc := turns[(own-1)%uint64(len(turns))]
		t.Run(fmt.Sprintf("%d-%s", own, sc.name), func(t *testing.T) {
			t.Parallel()
			defer func() {
				if t.Failed() {
					t.Logf("repeat it with: go test -tags full ./soak -run TestFullDisk -seed %d", own)
				}
			}()
			random, visits := rand.New(rand.NewPCG(own, 1)), slices.Clone(rehearse(t, sc))
			// Later steps count on the way that such a step fails, and a full disk has it fail in another.
			for i, st := range sc.steps[:len(sc.steps)-1] {
				if st.exits != 0 {
					visits[i] = nil
				}
			}
			for range 20 {
				if step, m := draw(random, visits); fillDisk(t, sc, step, m) || t.Failed() {
					return
				}
			}
			t.Fatal("the disk never filled in time to be noticed")
		})
	}
}

// inNamespace runs the test again where it may mount, whoever the user is. Its mounts end with it.
func inNamespace(t *testing.T) {
	unshare := []string{"--user", "--map-root-user", "--mount"}
	if out, err := exec.Command("unshare", append(unshare, "true")...).CombinedOutput(); err != nil && os.Getenv("CI") == "" {
		t.Skipf("skipped: no mount namespace is available: %v: %s", err, out)
	}
	cmd := exec.CommandContext(t.Context(), "unshare", slices.Concat(unshare, []string{
		os.Args[0], "-test.run=^TestFullDisk$", "-test.v", "-test.parallel=1", fmt.Sprint("-seed=", *seed), fmt.Sprint("-kills=", *kills),
	})...)
	cmd.Env = append(os.Environ(), sharedVariable+"="+shared)
	out, err := cmd.CombinedOutput()
	report := regexp.MustCompile(`(?m)^=== .*\n`).ReplaceAllString(string(out), "")
	if t.Log(report); err != nil || !strings.Contains(report, "--- PASS: TestFullDisk/") {
		t.Errorf("the test failed in its namespace: %v", err)
	}
}

var noRoom = regexp.MustCompile(`(?i)no space left|disk is full|disk I/O error|out of diskspace`)

// runsTasks matches the steps in which a full disk may fail a task.
var runsTasks = regexp.MustCompile(`\brun\b`)

// fillDisk reports whether the command was hindered. The scene is checked either way: a write that fails unnoticed is the worse fault.
func fillDisk(t *testing.T, sc scenario, step int, m moment) (hindered bool) {
	s := emptyScene(t, sc)
	s.mountRepo()
	s.copyOriginal()
	s.play(sc.steps[:step])
	// The ballast has no name, so belay cannot see it, and closing it makes room.
	ballast, err := os.Create(s.path("repo/ballast"))
	s.check(errors.Join(err, os.Remove(s.path("repo/ballast"))))
	fmt.Fprintf(&s.log, "the disk fills %s after %s\n", m.delay, m.after)
	st := sc.steps[step]
	e := s.give(st.script, &mishap{m, func() error { return fill(ballast) }})
	s.check(ballast.Close())
	if hindered = e.code != st.exits || noRoom.MatchString(s.log.String()); hindered {
		s.goOn(st, runsTasks.MatchString(st.script))
	}
	s.play(sc.steps[step+1:])
	s.verify()
	return hindered
}

func fill(ballast *os.File) error {
	for block := make([]byte, 1<<20); ; {
		if _, err := ballast.Write(block); errors.Is(err, syscall.ENOSPC) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// mountRepo puts the project and the user's state directory on one small tmpfs. Those of a failed test are copied out, to be kept.
func (s *scene) mountRepo() {
	run := func(argv ...string) {
		if out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
			s.Fatalf("%s: %v\n%s", argv, err, out)
		}
	}
	disk := s.TempDir()
	run("mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk)
	defer run("umount", "--lazy", disk)
	for _, name := range []string{"repo", ".local"} {
		dir, part := s.path(name), filepath.Join(disk, name)
		s.check(errors.Join(os.MkdirAll(dir, 0o755), os.Mkdir(part, 0o755)))
		run("mount", "--bind", part, dir)
		s.Cleanup(func() {
			if s.Failed() {
				run("cp", "-a", dir, dir+".kept")
			}
			if run("umount", "--lazy", dir); s.Failed() {
				s.check(errors.Join(os.Remove(dir), os.Rename(dir+".kept", dir)))
			}
		})
	}
}
