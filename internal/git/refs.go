package git

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/text"
)

// Tip is a ref and the object it names.
type Tip struct {
	Ref Ref `json:"ref"`
	OID OID `json:"oid"`
}

// Refs lists the refs at or under the given names.
func (r *Repo) Refs(ctx context.Context, prefixes ...Ref) ([]Tip, error) {
	if len(prefixes) == 0 {
		prefixes = []Ref{"refs/"}
	}
	if refs, ok := r.readRefs(prefixes...); ok {
		return refs.tips(), nil
	}
	args := []string{"for-each-ref", "--format=%(if)%(symref)%(then)%(else)%(objectname) %(refname)%(end)", "--"}
	out, err := r.output(ctx, command(append(args, text.Convert[string](prefixes)...)...))
	return parseTips(out), err
}

// refFields splits a line at spaces and tabs only, since a ref's name may hold other Unicode white space.
func refFields(line string) []string {
	return strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
}

func parseTips(out string) []Tip {
	var tips []Tip
	for _, line := range records(out, "\n") {
		if f := refFields(line); len(f) == 2 {
			tips = append(tips, Tip{Ref(f[1]), OID(f[0])})
		}
	}
	return tips
}

// RemoteBranch is a branch on a remote that a local one is pulled from or pushed to.
type RemoteBranch struct {
	// Tracking is the remote-tracking ref, and OID its commit: "" if the remote branch is gone or was never fetched.
	Tracking Ref
	OID      OID
	// Remote is "." for an upstream in the same repository.
	Remote    string
	RemoteRef Ref
}

// Upstream returns what branch is pulled from. Its Tracking is "" if there is none.
func (r *Repo) Upstream(ctx context.Context, branch string) (RemoteBranch, error) {
	if branch == "" {
		return RemoteBranch{}, nil
	}
	// Most upstreams have the branch's own name, so list those too and save a second command.
	out, err := r.output(ctx, command("for-each-ref",
		"--format=%(refname)%00%(upstream)%00%(upstream:remotename)%00%(upstream:remoteref)%00%(objecttype)%00%(objectname)",
		string(BranchRef(branch)), string(Remotes)+"*/"+branch))
	listed := map[Ref][]string{}
	for _, line := range records(out, "\n") {
		if f := strings.Split(line, "\x00"); len(f) == 6 {
			listed[Ref(f[0])] = f
		}
	}
	f := listed[BranchRef(branch)]
	if err != nil || f == nil || f[1] == "" {
		return RemoteBranch{}, err
	}
	upstream := RemoteBranch{Tracking: Ref(f[1]), Remote: f[2], RemoteRef: Ref(f[3])}
	if tip := listed[upstream.Tracking]; tip != nil && tip[4] == "commit" {
		upstream.OID = OID(tip[5])
		return upstream, nil
	}
	upstream.OID, err = r.Resolve(ctx, f[1])
	return upstream, err
}

// CreateRef makes ref name commit. It never moves a ref; one that names commit
// already is no error.
func (r *Repo) CreateRef(ctx context.Context, ref Ref, commit OID) error {
	err := r.MoveRef(ctx, ref, "", commit, "belay: create")
	if exitedWith(err, 128) {
		if existing, resolveErr := r.ResolveObject(ctx, string(ref)); resolveErr == nil && existing == commit {
			return nil
		}
	}
	return err
}

// CreateLooseRef is [Repo.CreateRef] without the start of a git, for a private repository and a commit that it is known to have.
// It reports false, and does nothing, if the ref or its lock may exist.
func (r *Repo) CreateLooseRef(ref Ref, commit OID) (bool, error) {
	path := r.shared(string(ref))
	packed, err := os.ReadFile(r.shared("packed-refs"))
	if err != nil || bytes.Contains(packed, []byte(" "+ref+"\n")) || exists(path) || exists(path+".lock") || os.MkdirAll(filepath.Dir(path), 0o777) != nil {
		return false, nil //nolint:nilerr // Git says what is wrong.
	}
	return true, renameio.WriteFile(path, []byte(commit+"\n"), 0o666, renameio.WithTempDir(string(r.GitDir)))
}

// MoveRef moves ref, if it still is at from. An empty OID is no ref.
func (r *Repo) MoveRef(ctx context.Context, ref Ref, from, to OID, why string) error {
	line := fmt.Sprintf("update %s\x00%s\x00%s\x00", ref, cmp.Or(to, r.zero()), cmp.Or(from, r.zero()))
	c := command("update-ref", "-m", why, "-z", "--stdin").input(line)
	return r.namingLock(r.run(ctx, c))
}

// DeleteRefs deletes all of the refs, or none if one has moved.
func (r *Repo) DeleteRefs(ctx context.Context, tips []Tip) error {
	if len(tips) == 0 {
		return nil
	}
	var lines strings.Builder
	for _, tip := range tips {
		fmt.Fprintf(&lines, "delete %s\x00%s\x00", tip.Ref, tip.OID)
	}
	return r.run(ctx, command("update-ref", "-z", "--stdin").input(lines.String()))
}

// ValidBranch reports whether name can name a branch.
func (r *Repo) ValidBranch(ctx context.Context, name string) bool {
	return name != "HEAD" && !strings.HasPrefix(name, "-") && r.run(ctx, command("check-ref-format", string(BranchRef(name)))) == nil
}

// Described is a ref with its commit's time and message.
type Described struct {
	Tip
	Time    time.Time
	Message string
}

// Describe lists the refs under the given names, oldest commit first.
func (r *Repo) Describe(ctx context.Context, prefixes ...Ref) ([]Described, error) {
	args := []string{"for-each-ref", "--sort=committerdate", "--format=%(objectname) %(refname) %(committerdate:unix) %(contents)%00", "--"}
	out, err := r.output(ctx, command(append(args, text.Convert[string](prefixes)...)...))
	var refs []Described
	for _, record := range records(out, "\x00\n") {
		if f := strings.SplitN(record, " ", 4); len(f) == 4 {
			seconds, _ := strconv.ParseInt(f[2], 10, 64) // Empty for a ref that names no commit.
			refs = append(refs, Described{Tip{Ref(f[1]), OID(f[0])}, time.Unix(seconds, 0).UTC(), f[3]})
		}
	}
	return refs, err
}

// CommitRefs lists the branches and tags, each with the commit that it leads to.
func (r *Repo) CommitRefs(ctx context.Context) ([]Tip, error) {
	out, err := r.output(ctx, command("for-each-ref",
		"--format=%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end) %(refname)", "refs/heads/", "refs/tags/"))
	return parseTips(out), err
}

// FreeBranch returns the first of name, name-2, name-3 and so on that no branch has.
func (r *Repo) FreeBranch(ctx context.Context, name string) (string, error) {
	for n, branch := 2, name; ; n++ {
		if taken, err := r.Refs(ctx, BranchRef(branch)); err != nil || len(taken) == 0 {
			return branch, err
		}
		branch = fmt.Sprintf("%s-%d", name, n)
	}
}

// IdleBranches lists the branches that are checked out nowhere, and whose tips were committed since the given time.
func (r *Repo) IdleBranches(ctx context.Context, since time.Time) (tips []Tip, err error) {
	const format = "--format=%(if)%(worktreepath)%(then)%(else)%(objectname) %(refname) %(committerdate:unix)%(end)"
	out, err := r.output(ctx, command("for-each-ref", format, "--", string(Branches)))
	for _, line := range records(out, "\n") {
		if f := refFields(line); len(f) == 3 {
			if seconds, err := strconv.ParseInt(f[2], 10, 64); err == nil && seconds >= since.Unix() {
				tips = append(tips, Tip{Ref(f[1]), OID(f[0])})
			}
		}
	}
	return tips, err
}

// AllRefs returns every ref: the ordinary ones with their objects, and the symbolic ones with their targets.
func (r *Repo) AllRefs(ctx context.Context) (refs map[Ref]OID, symbolic map[Ref]Ref, err error) {
	if files, ok := r.readRefs("refs/"); ok {
		if refs, symbolic, ok := files.split(); ok {
			return refs, symbolic, nil
		}
	}
	out, err := r.output(ctx, command("for-each-ref", "--format=%(objectname) %(refname) %(symref)"))
	refs, symbolic = map[Ref]OID{}, map[Ref]Ref{}
	for _, line := range records(out, "\n") {
		switch f := refFields(line); len(f) {
		case 2:
			refs[Ref(f[1])] = OID(f[0])
		case 3:
			symbolic[Ref(f[1])] = Ref(f[2])
		}
	}
	return refs, symbolic, err
}

// RefMove takes a ref from one object to another. An empty OID is no ref.
type RefMove struct {
	Ref  Ref `json:"ref"`
	From OID `json:"from"`
	To   OID `json:"to"`
}

// MoveRefs makes all of the moves, or none if a ref is not at its From. why goes into the reflogs.
// It is no error if all of them have been made already, as by the git of a belay that was just killed.
func (r *Repo) MoveRefs(ctx context.Context, moves []RefMove, why string) error {
	if len(moves) == 0 {
		return nil
	}
	var lines strings.Builder
	for _, move := range moves {
		fmt.Fprintf(&lines, "update %s\x00%s\x00%s\x00", move.Ref, cmp.Or(move.To, r.zero()), cmp.Or(move.From, r.zero()))
	}
	c := command("update-ref", "--no-deref", "-m", why, "-z", "--stdin")
	err := r.whenFree(ctx, c, lines.String())
	if exitedWith(err, 128) {
		now, _, readErr := r.AllRefs(ctx)
		if readErr == nil && !slices.ContainsFunc(moves, func(move RefMove) bool { return now[move.Ref] != move.To }) {
			return nil
		}
	}
	return r.namingLock(err)
}

// PointRef makes ref a symbolic one that leads to target.
func (r *Repo) PointRef(ctx context.Context, ref, target Ref) error {
	return r.run(ctx, command("symbolic-ref", "--", string(ref), string(target)))
}

// LastMessage returns what the newest entry in a ref's reflog says. It reports false if there is none.
func (r *Repo) LastMessage(ctx context.Context, ref Ref) (message string, logged bool, err error) {
	out, err := r.output(ctx, command("log", "--walk-reflogs", "--max-count=1", "--format=%gs", "--ignore-missing", string(ref), "--"))
	return strings.TrimSuffix(out, "\n"), out != "", err
}

// DeleteSymbolic deletes a symbolic ref, and not the one that it leads to.
func (r *Repo) DeleteSymbolic(ctx context.Context, ref Ref) error {
	return r.run(ctx, command("symbolic-ref", "--delete", "--", string(ref)))
}
