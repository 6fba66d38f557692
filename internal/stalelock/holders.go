package stalelock

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
)

// mayBeHeld reports whether a running process could hold one of the locks. The libraries that editors use keep a lock
// open. Git closes it, for instance while a commit message is being written, so every git in the repository counts.
func mayBeHeld(repo *git.Repo, found locks) (bool, error) {
	tops, err := repo.LinkedWorktrees()
	if err != nil {
		return false, err
	}
	dirs := []string{string(repo.Top), string(repo.Main().Top), string(repo.CommonDir)}
	for _, top := range tops {
		dirs = append(dirs, string(top))
	}
	files := slices.Collect(maps.Values(found))
	others, err := proc.Others()
	return slices.ContainsFunc(others, func(p proc.Other) bool {
		worksIn := func(dir string) bool { return p.MayWorkIn(dir) || p.Mentions(dir) }
		// A worktree that was moved is not where the repository has it on record, but its .git file names the repository.
		inRepository := func() bool {
			return slices.ContainsFunc(dirs, worksIn) || strings.Contains(p.GitFile(), string(repo.CommonDir))
		}
		return takesLocks(p.Args()) && inRepository() || slices.ContainsFunc(files, p.HasOpen)
	}), err
}

// lockless are the commands that run for hours, in a pager or for an editor, and hold no lock meanwhile.
var lockless = []string{"blame", "cat-file", "credential-cache--daemon", "diff", "fsmonitor--daemon", "grep", "help", "log", "show"}

// takesLocks reports whether a command line is that of a git which may hold a lock.
func takesLocks(args []string) bool {
	if len(args) == 0 {
		return false
	}
	program := filepath.Base(args[0])
	if command, ok := strings.CutPrefix(program, "git-"); ok {
		return !slices.Contains(lockless, command)
	}
	if program != "git" {
		return false
	}
	for i := 1; i < len(args); i++ {
		if slices.Contains([]string{"-c", "-C", "--git-dir", "--work-tree"}, args[i]) {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return !slices.Contains(lockless, args[i])
		}
	}
	return true
}
