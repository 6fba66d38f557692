package undo

import (
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// staged is what the index has at a path.
type staged struct {
	object git.Object
	stages [3]git.Object
	intent bool
}

// version is one path of a working tree in one state.
type version struct {
	// head is what the commit has, and index what is staged.
	head  git.Object
	index staged
	// saved is the content on disk, file its fingerprint and nested the repository there.
	saved  git.Object
	file   scan.File
	nested *salvage.Nested
	// clean says that the file is as the commit has it, and unknown that the state did not look at it.
	clean, unknown, ignored bool
}

// side is a working tree in one state.
type side struct {
	items    map[text.Raw]salvage.Item
	head     map[text.Raw]git.Object
	unlisted scan.Ignored
}

func committed(head git.Object) version {
	v := version{head: head, index: staged{object: head}, saved: head, clean: true}
	switch head.Mode {
	case git.ModeFile:
		v.file = scan.File{Kind: scan.Regular, Perm: 0o644}
	case git.ModeExecutable:
		v.file = scan.File{Kind: scan.Regular, Perm: 0o755}
	case git.ModeSymlink:
		v.file.Kind = scan.Symlink
	case git.ModeGitlink:
		v.file.Kind, v.nested = scan.Repository, &salvage.Nested{Manifest: salvage.Manifest{Head: head.OID}}
	default:
	}
	return v
}

func (s side) at(path text.Raw) version {
	item, listed := s.items[path]
	if !listed {
		v := committed(s.head[path])
		v.unknown = v.head.Mode == "" && (s.unlisted.Covers(path) || s.unlisted.Covers(path+"/"))
		return v
	}
	return version{
		head: s.head[path], index: staged{item.Index, item.Stages, item.IntentToAdd()},
		saved: item.Saved, file: item.File, nested: item.Nested, ignored: item.Code == "!!",
	}
}

func (v version) absent() bool { return v.file.Kind == scan.Absent }

func (v version) unsaved() bool { return !v.absent() && v.saved.Mode == "" && v.nested == nil }

func (v version) unstaged() bool { return v.index == staged{object: v.head} }

// sameFile reports whether two versions have the same thing on disk.
func (v version) sameFile(other version) bool {
	switch {
	case v.file.Kind != other.file.Kind:
		return false
	case v.nested != nil && other.nested != nil:
		a, b := v.nested.Manifest, other.nested.Manifest
		sameRefs := v.clean || other.clean || slices.Equal(a.Refs, b.Refs) && slices.Equal(a.Stashes, b.Stashes)
		return sameRefs && v.sameCheckout(other)
	case v.unsaved() || other.unsaved():
		return v.file.Same(other.file)
	}
	return v.saved == other.saved && (v.clean || other.clean || v.file.Perm == other.file.Perm)
}

// item returns the path with index and with this version's file, in a tree whose commit has head there.
// It reports false if that differs in nothing from the commit.
func (v version) item(path text.Raw, index staged, head git.Object) (salvage.Item, bool) {
	change := git.Change{Path: path, Code: "MM", Head: head, Index: index.object, Stages: index.stages}
	switch {
	case index.intent:
		change.Code = " A"
	case v.ignored && index == staged{}:
		change.Code = "!!"
	}
	differs := index != staged{object: head} || !v.sameFile(committed(head))
	return salvage.Item{Change: change, File: v.file, Saved: v.saved, Nested: v.nested}, differs
}
