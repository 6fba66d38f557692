package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/belay-run/belay/internal/testkit/suite"
)

// TestFullDisk fills the project's disk at a random moment of a command. Once there is room again, the user goes on.
func TestFullDisk(t *testing.T) {
	suite.FullOnly(t)
	t.Parallel()
	if os.Getenv(sharedVariable) == "" {
		inNamespace(t, "--user", "--map-root-user", "--mount")
		return
	}
	count, turns := max(*kills/10, 2), onOneDisk()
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

var noRoom = regexp.MustCompile(`(?i)no space left|disk is full|disk I/O error|out of diskspace`)

// runsTasks matches the steps in which a full disk may fail a task.
var runsTasks = regexp.MustCompile(`\brun\b`)

// fillDisk reports whether the command was hindered. The scene is checked either way: a write that fails unnoticed is the worse fault.
func fillDisk(t *testing.T, sc scenario, step int, m moment) (hindered bool) {
	s := emptyScene(t, sc)
	s.mountDisk("-t", "tmpfs", "-o", "size=8m", "tmpfs")
	s.Cleanup(s.keepDisk)
	s.fill()
	s.play(sc.steps[:step])
	// The ballast has no name, so belay cannot see it, and closing it makes room.
	ballast, err := os.Create(s.path("repo/ballast"))
	s.check(errors.Join(err, os.Remove(s.path("repo/ballast"))))
	fmt.Fprintf(&s.log, "the disk fills %s after %s\n", m.delay, m.after)
	st := sc.steps[step]
	e := s.give(st, &mishap{m, func() error { return fill(ballast) }})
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
