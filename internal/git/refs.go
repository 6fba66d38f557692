package git

import (
	"context"
	"strings"
)

// Tip is a ref and the object it names.
type Tip struct {
	Ref Ref `json:"ref"`
	OID OID `json:"oid"`
}

// Refs lists the refs at or under the given names.
func (r *Repo) Refs(ctx context.Context, prefixes ...Ref) ([]Tip, error) {
	args := []string{"for-each-ref", "--format=%(if)%(symref)%(then)%(else)%(objectname) %(refname)%(end)", "--"}
	for _, prefix := range prefixes {
		args = append(args, string(prefix))
	}
	out, err := r.output(ctx, command(args...))
	return parseTips(out), err
}

func parseTips(out string) []Tip {
	var tips []Tip
	for _, line := range records(out, "\n") {
		if f := strings.Fields(line); len(f) == 2 {
			tips = append(tips, Tip{Ref(f[1]), OID(f[0])})
		}
	}
	return tips
}

// Upstream is where a branch is pushed to and pulled from.
type Upstream struct {
	// Tracking is the local record of the remote's branch, and OID what it
	// names: "" if the remote branch is gone or was never fetched.
	Tracking Ref
	OID      OID
	// Remote is "." for an upstream in the same repository.
	Remote    string
	RemoteRef Ref
}

// Upstream returns the upstream of branch. Its Tracking is "" if there is none.
func (r *Repo) Upstream(ctx context.Context, branch string) (Upstream, error) {
	if branch == "" {
		return Upstream{}, nil
	}
	out, err := r.output(ctx, command("for-each-ref",
		"--format=%(refname)%00%(upstream)%00%(upstream:remotename)%00%(upstream:remoteref)", string(BranchRef(branch))))
	f := strings.Split(strings.SplitN(out, "\n", 2)[0], "\x00")
	if err != nil || len(f) != 4 || Ref(f[0]) != BranchRef(branch) || f[1] == "" {
		return Upstream{}, err
	}
	upstream := Upstream{Tracking: Ref(f[1]), Remote: f[2], RemoteRef: Ref(f[3])}
	upstream.OID, err = r.Resolve(ctx, f[1])
	return upstream, err
}
