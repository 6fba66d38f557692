package git

import (
	"context"
	"errors"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// mergeTree is like a checkout in that it may run the user's programs, but it writes only objects.
func mergeTree(ours, theirs OID) call {
	c := checkout("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", string(ours), string(theirs))
	c.syncsFiles = false
	return c
}

// MergeTree merges two commits without a working tree. With conflicts there is no tree.
func (r *Repo) MergeTree(ctx context.Context, ours, theirs OID) (tree OID, conflicts []text.Raw, err error) {
	out, err := r.output(ctx, mergeTree(ours, theirs))
	fields := records(out, "\x00")
	switch {
	case len(fields) == 0:
		// A bad revision exits as a conflict does, and prints no tree.
		return "", nil, errors.Join(err, errors.New("git merge-tree printed no tree"))
	case exitedWith(err, 1):
		return "", append([]text.Raw{}, text.Convert[text.Raw](fields[1:])...), nil
	}
	return OID(fields[0]), nil, err
}

// Reapply merges into onto the change that leads from one commit to another, whatever their history.
// It returns a commit that has the resulting files. Where they conflict, those are as to has them.
// It stores commits that no ref keeps, so r must be a private repository.
func (r *Repo) Reapply(ctx context.Context, onto, from, to OID) (result OID, conflicts []text.Raw, err error) {
	commit := func(tree string, parents ...OID) OID {
		args := []string{"commit-tree", "-m", "belay: merge", tree + "^{tree}"}
		for _, parent := range parents {
			args = append(args, "-p", string(parent))
		}
		var out string
		if err == nil {
			out, err = r.line(ctx, command(args...).withConfig("user.name=belay", "user.email=belay@localhost"))
		}
		return OID(out)
	}
	base := commit(r.orEmptyTree(from))
	ours, theirs := commit(r.orEmptyTree(onto), base), commit(r.orEmptyTree(to), base)
	if err != nil {
		return "", nil, err
	}
	out, err := r.output(ctx, mergeTree(ours, theirs))
	fields := records(out, "\x00")
	if len(fields) == 0 || err != nil && !exitedWith(err, 1) {
		return "", nil, errors.Join(err, errors.New("git merge-tree printed no tree"))
	}
	err, conflicts = nil, text.Convert[text.Raw](fields[1:])
	if result = commit(fields[0]); err != nil || len(conflicts) == 0 {
		return result, nil, err
	}
	wanted, err := r.FilesAt(ctx, to, conflicts)
	if err != nil {
		return "", nil, err
	}
	var edits []Edit
	for _, path := range conflicts {
		edits = append(edits, Edit{Path: path, Object: wanted[path]})
	}
	result, err = r.Import(ctx, func(im *Importer) (Parent, error) { return im.Commit("belay: merge\n", Parent(result), edits), nil })
	return result, conflicts, err
}

// HasChange reports whether the change that leads from one commit to another would add nothing to tip. r must be a private repository.
func (r *Repo) HasChange(ctx context.Context, tip, from, to OID) (bool, error) {
	result, conflicts, err := r.Reapply(ctx, tip, from, to)
	if err != nil || len(conflicts) > 0 {
		return false, err
	}
	added, err := r.Deltas(ctx, tip, result)
	return err == nil && len(added) == 0, err
}

// Commit makes a commit as the user, signed if sign says so. It moves no ref.
func (r *Repo) Commit(ctx context.Context, tree OID, message string, sign bool, parents ...OID) (OID, error) {
	return r.CommitInto(ctx, r, tree, message, sign, parents...)
}

// CommitInto is [Repo.Commit], but the commit is stored in another repository, which has its tree.
func (r *Repo) CommitInto(ctx context.Context, into *Repo, tree OID, message string, sign bool, parents ...OID) (OID, error) {
	c := command("commit-tree", string(tree)+"^{tree}").input(message + "\n")
	for _, parent := range parents {
		c.args = append(c.args, "-p", string(parent))
	}
	if into != r {
		c = c.withEnv(r.storingIn(into.Objects())...)
	}
	if sign {
		c.args = append(c.args, "-S")
		c.timeout = probeTimeout
	}
	out, err := r.line(ctx, c)
	return OID(out), err
}

// FastForward advances the checked-out branch. It fails rather than overwrite
// an edit or an ignored file, and runs no hook.
func (r *Repo) FastForward(ctx context.Context, branch string, commit OID) error {
	c := checkout("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", string(commit))
	return r.moveTo(ctx, string(commit), c.withEnv(Config{{"branch." + branch + ".mergeOptions", ""}, {"submodule.recurse", "false"}}.Env()))
}

// Busy reports whether a command failed because another git held a lock.
func Busy(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && (strings.Contains(failure.Stderr, ".lock': File exists") || strings.Contains(failure.Stderr, "cannot lock references"))
}
