package git

import (
	"context"
	"errors"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// MergeTree merges two commits without a working tree. With conflicts there is no tree.
func (r *Repo) MergeTree(ctx context.Context, ours, theirs OID) (tree OID, conflicts []text.Raw, err error) {
	out, err := r.output(ctx, checkout("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", string(ours), string(theirs)))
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

// CommitMerge makes a merge commit as the user, signed if sign says so.
func (r *Repo) CommitMerge(ctx context.Context, tree OID, message string, sign bool, ours, theirs OID) (OID, error) {
	c := command("commit-tree", "-p", string(ours), "-p", string(theirs), string(tree)).withConfig(durable...).input(message + "\n")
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
	return r.run(ctx, c.withEnv(Config{{"branch." + branch + ".mergeOptions", ""}, {"submodule.recurse", "false"}}.Env()))
}

// Busy reports whether a command failed because another git held a lock.
func Busy(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && (strings.Contains(failure.Stderr, ".lock': File exists") || strings.Contains(failure.Stderr, "cannot lock references"))
}
