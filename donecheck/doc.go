// Package donecheck answers one question about a git working tree: what did an
// attempt at a task leave unfinished?
//
// An agent that says "done" has made a claim. Call [Take] before it starts and
// [Check] when it stops, and the [Report] gives the facts: paths it changed and
// did not commit, stashes it made, a merge or rebase it did not finish, commits
// it left on another branch or a detached HEAD and, with [Options.Pushed],
// commits that the upstream lacks.
//
// # Blame
//
// Only what is surely the attempt's is reported. A path that was dirty at the
// start stays its owner's until the attempt edits or stages it. Commits that
// were local at the start need not be pushed. Stray commits are those that this
// working tree's HEAD reflog shows being made; amended, rebased, pulled, pushed
// and held ones never are. Edits hidden by index flags or by new exclude
// patterns are found all the same.
//
// [Take] covers one directory. [TakeWhole] covers its whole repository, with the
// worktrees that the attempt adds.
//
// An attempt that fails the check leaves its work in the tree, where the next
// attempt would take it for somebody else's. [Baseline.Next] makes the [Carry]
// that prevents this.
//
// # Guarantees and bounds
//
// The package never writes to the repository, takes none of its locks, and runs
// neither its hooks nor its file system monitor. Content filters run only if
// they were configured at the baseline. It needs git 2.39 or later on PATH.
// Submodules are the exception: one whose .git is a directory in the tree runs
// its own filters, and index flags in an otherwise clean one do hide edits.
//
// A status listing is cut at 32 MiB, with a note. A file over 8 MiB, and any
// file after the first 256 MiB, is compared by size and modification time.
// Nested repositories are followed four deep, and the reflog 10,000 entries back.
package donecheck
