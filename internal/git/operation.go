package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
)

// Operation is an unfinished git command that status does not report.
type Operation string

// Operation returns the command that was started and not finished, or "".
func (r *Repo) Operation(ctx context.Context) (Operation, error) {
	refs, err := r.operationRefs(ctx)
	if err != nil {
		return "", err
	}
	for _, marker := range []struct {
		name string
		op   Operation
	}{
		{"rebase-merge", "rebase"}, {"rebase-apply/applying", "am"}, {"rebase-apply", "rebase"},
		{"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
		{"sequencer", "cherry-pick"}, {"BISECT_LOG", "bisect"},
	} {
		if _, err := os.Lstat(r.private(marker.name)); err == nil || refs[marker.name] != "" {
			return marker.op, nil
		}
	}
	return "", nil
}

// OperationCommits lists the commits that only the state of an unfinished merge or rebase refers to.
func (r *Repo) OperationCommits(ctx context.Context) (commits []OID, err error) {
	refs, err := r.operationRefs(ctx)
	for _, name := range []string{
		"MERGE_HEAD", "MERGE_AUTOSTASH", "CHERRY_PICK_HEAD",
		"rebase-merge/orig-head", "rebase-merge/autostash", "rebase-apply/orig-head", "rebase-apply/autostash",
	} {
		data, _ := os.ReadFile(r.private(name)) // Most do not exist.
		for word := range strings.FieldsSeq(string(data) + " " + string(refs[name])) {
			if commit, ok := ParseOID(word); ok {
				commits = append(commits, commit)
			}
		}
	}
	return commits, err
}

// operationRefs reads the pseudorefs that a reftable repository keeps as refs rather than as files.
func (r *Repo) operationRefs(ctx context.Context) (map[string]OID, error) {
	if _, err := os.Lstat(r.shared("reftable")); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := []string{"CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_AUTOSTASH"}
	out, err := r.output(ctx, command("cat-file", "--batch-check=%(objectname)").input(joined(names, "\n")))
	refs := map[string]OID{}
	for i, line := range records(out, "\n") {
		if commit, ok := ParseOID(line); ok && i < len(names) {
			refs[names[i]] = commit
		}
	}
	return refs, err
}
