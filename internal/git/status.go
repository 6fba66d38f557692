package git

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// maxStatusBytes bounds a status listing: about half a million paths.
const maxStatusBytes = 32 << 20

// Status is what git status reports for a whole working tree.
type Status struct {
	// Head is "" before the first commit, and Branch is "" when HEAD is detached.
	Head    OID
	Branch  string
	Stashes bool
	Changes []Change
	// Ignored lists what git ignores. A directory that is ignored as a whole stands for its content, and ends in a slash.
	Ignored []text.Raw
	// Cut says that the listing passed its bound and Changes lacks the rest.
	Cut bool
	// Warnings name the directories that git could not read.
	Warnings []string
}

// Change is one path that differs from HEAD, in the index or on disk.
type Change struct {
	// Path is relative to the top. That of a nested repository ends in a slash.
	Path text.Raw `json:"path"`
	// Code is the two letters that git status --short prints.
	Code  string `json:"code"`
	Head  Object `json:"head,omitzero"`
	Index Object `json:"index,omitzero"`
	// Stages are the base, ours and theirs of a conflict.
	Stages [3]Object `json:"stages,omitzero"`
}

// Conflicted reports whether the path is unmerged.
func (c Change) Conflicted() bool { return c.Stages != [3]Object{} }

// Staged reports whether the index differs from HEAD at the path.
func (c Change) Staged() bool { return c.Index != c.Head || c.Conflicted() || c.IntentToAdd() }

// IntentToAdd reports a path that was added with git add -N.
func (c Change) IntentToAdd() bool { return c.Code == " A" || c.Code == "DA" }

// StatusRequest says how to take a status.
type StatusRequest struct {
	// Config has extra settings.
	Config Config
	// Unflag are paths to treat as if they had no index flags.
	Unflag []text.Raw
	// TrackedOnly leaves out the untracked and the ignored files, which take half of git's time.
	TrackedOnly bool
}

// Status lists what differs from HEAD.
func (r *Repo) Status(ctx context.Context, request StatusRequest) (Status, error) {
	status, err := r.status(ctx, request)
	if !exitedWith(err, 128) {
		return status, err
	}
	// A required filter that fails is fatal. Without filters git compares raw
	// bytes, which may list too much but hides no edit.
	settings, configErr := r.Config(ctx)
	filters := settings.Subsections("filter")
	if configErr != nil || len(filters) == 0 {
		return status, err
	}
	config := slices.Clone(request.Config)
	for _, name := range filters {
		key := "filter." + name
		config = append(config, Setting{Key: key + ".clean"}, Setting{Key: key + ".process"}, Setting{key + ".required", "false"})
	}
	request.Config = config
	return r.status(ctx, request)
}

func (r *Repo) status(ctx context.Context, request StatusRequest) (status Status, err error) {
	config, unflag := request.Config, request.Unflag
	untracked, ignored := "--untracked-files=all", "--ignored=matching"
	if request.TrackedOnly {
		untracked, ignored = "--untracked-files=no", "--ignored=no"
	}
	c := command("status", "--porcelain=v2", "-z", untracked, ignored, "--no-renames",
		"--ignore-submodules=none", "--branch", "--no-ahead-behind", "--show-stash").withConfig(seeOutsideSparse)
	c.filtersOff = len(config) > 0
	var stderr strings.Builder
	c.stderr = &stderr
	err = withTempDir(func(dir string) error {
		// The LFS filter stores what it hashes; keep that out of the repository.
		c.env = []string{"LC_ALL=C", append(slices.Clone(config), Setting{"lfs.storage", dir}).Env()}
		if len(unflag) > 0 {
			index, err := r.unflaggedIndex(ctx, dir, unflag)
			if err != nil {
				return err
			}
			c.env = append(c.env, index)
		}
		out, err := r.outputUpTo(ctx, maxStatusBytes, c)
		cut := errors.Is(err, errFull)
		if err != nil && !cut {
			return err
		}
		status, err = ParseStatus(out)
		// Ignored files come last, so a listing that reached them has every change.
		status.Cut = cut && len(status.Ignored) == 0
		return err
	})
	for line := range strings.Lines(stderr.String()) {
		// A file that git names by its absolute path is one of its settings, and not in the tree.
		inTree := !strings.Contains(line, "unable to access '/")
		if inTree && (strings.Contains(line, "could not open directory") || strings.Contains(line, "Permission denied")) {
			status.Warnings = append(status.Warnings, strings.TrimSpace(strings.TrimPrefix(line, "warning: ")))
		}
	}
	return status, err
}

// ParseStatus reads the output of git status --porcelain=v2 -z --no-renames.
// A path that is both deleted from the index and untracked is listed once.
func ParseStatus(out string) (Status, error) {
	var status Status
	tracked := map[text.Raw]bool{}
	for _, record := range records(out, "\x00") {
		kind, rest, _ := strings.Cut(record, " ")
		if kind == "#" {
			status.header(rest)
			continue
		} else if kind == "!" {
			status.Ignored = append(status.Ignored, text.Raw(rest))
			continue
		}
		change, ok := parseChange(kind, rest)
		if !ok {
			return Status{}, fmt.Errorf("git status: cannot read %q", text.Head(record, 200))
		}
		if !tracked[change.Path] {
			status.Changes = append(status.Changes, change)
		}
		if kind != "?" {
			tracked[change.Path] = true
		}
	}
	return status, nil
}

func (s *Status) header(line string) {
	switch key, value, _ := strings.Cut(line, " "); key {
	case "branch.oid":
		s.Head, _ = ParseOID(value)
	case "branch.head":
		if value != "(detached)" {
			s.Branch = value
		}
	case "stash":
		s.Stashes = true
	}
}

func parseChange(kind, rest string) (Change, bool) {
	count := map[string]int{"?": 1, "1": 8, "u": 10}[kind]
	f := strings.SplitN(rest, " ", count)
	if count == 0 || len(f) != count || f[count-1] == "" {
		return Change{}, false
	}
	change := Change{Path: text.Raw(f[count-1]), Code: strings.ReplaceAll(f[0], ".", " ")}
	switch kind {
	case "?":
		change.Code = "??"
	case "1":
		change.Head, change.Index = object(f[2], f[5]), object(f[3], f[6])
	case "u":
		change.Stages = [3]Object{object(f[2], f[6]), object(f[3], f[7]), object(f[4], f[8])}
	}
	return change, len(change.Code) == 2
}
