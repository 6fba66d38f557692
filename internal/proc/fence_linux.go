package proc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	fileWrites = ll.AccessFSWriteFile | ll.AccessFSTruncate
	// A socket may be made anywhere. That destroys nothing, and ssh gives up if it cannot make its control socket.
	allWrites = fileWrites | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSRefer |
		ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSym | ll.AccessFSMakeFifo | ll.AccessFSMakeChar | ll.AccessFSMakeBlock
)

var errNoLandlock = errors.New("this kernel has no Landlock of version 2 or later")

// TryFence makes a fence and writes outside it. Its error says why fences do not work on this machine.
func TryFence(context.Context) error {
	return withinRules(nil, func() error {
		file, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		if errors.Is(err, fs.ErrPermission) {
			return nil
		} else if err != nil {
			return err
		}
		return errors.Join(errors.New("a write got past Landlock"), file.Close())
	})
}

func (f *Fence) startInside(cmd *exec.Cmd) error {
	rules := []landlock.Rule{landlock.PathAccess(fileWrites, "/dev", "/proc").IgnoreIfMissing()}
	for _, path := range f.Writable {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			rules = append(rules, landlock.PathAccess(allWrites, path).IgnoreIfMissing())
		} else if err == nil {
			rules = append(rules, landlock.PathAccess(fileWrites, path).IgnoreIfMissing())
		}
	}
	return withinRules(rules, cmd.Start)
}

// withinRules calls do on a thread that Landlock restricts, so that a process which it starts inherits the restriction.
// That is cheaper than starting belay once more to restrict itself.
func withinRules(rules []landlock.Rule, do func() error) error {
	// Version 1 would refuse every move between directories, and version 2 lacks only the right to truncate.
	if version, err := ll.LandlockGetABIVersion(); err != nil || version < 2 {
		return errNoLandlock
	}
	ruleset, flags, err := landlock.Config{HandledAccessFS: allWrites}.BestEffort().NewRulesetFD(rules...)
	if err != nil {
		return fmt.Errorf("make the fence: %w", err)
	} else if ruleset < 0 {
		return errNoLandlock
	}
	defer func() { _ = unix.Close(ruleset) }() // Nothing was written.
	return onSpareThread(func() error {
		err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		if err == nil {
			err = ll.LandlockRestrictSelf(ruleset, flags)
		}
		if err != nil {
			return fmt.Errorf("raise the fence: %w", err)
		}
		return do()
	})
}

// onSpareThread calls do on a thread that ends afterwards, so that nothing else of belay ever runs on it.
func onSpareThread(do func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // Go ends the thread of a goroutine that returns without unlocking.
		if unix.Gettid() != unix.Getpid() {
			result <- do()
			return
		}
		// The main thread cannot end. While this goroutine holds it, the next one gets another.
		defer runtime.UnlockOSThread()
		result <- onSpareThread(do)
	}()
	return <-result
}
