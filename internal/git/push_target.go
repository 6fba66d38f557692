package git

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// DefaultRemote is the remote that a plain git push of branch would use, or "".
func (c Config) DefaultRemote(branch string) string {
	remotes := c.Subsections("remote")
	chosen := cmp.Or(c.Get("branch."+branch+".pushremote"), c.Get("remote.pushdefault"), c.Get("branch."+branch+".remote"))
	switch {
	case chosen != "" && chosen != ".":
		return chosen
	case slices.Contains(remotes, "origin"):
		return "origin"
	case len(remotes) == 1:
		return remotes[0]
	}
	return ""
}

// PushTarget is where a plain git push sends branch, without its OID. Where git
// would refuse because the upstream has another name or there is none, it is the
// branch of the same name. Its Remote is "" if there is no remote to push to.
func (c Config) PushTarget(branch string) RemoteBranch {
	remote := c.DefaultRemote(branch)
	if branch == "" || remote == "" {
		return RemoteBranch{}
	}
	at := func(ref Ref) RemoteBranch {
		return RemoteBranch{Tracking: c.Tracking(remote, ref), Remote: remote, RemoteRef: ref}
	}
	own := BranchRef(branch)
	specs := c.All("remote." + remote + ".push")
	for _, spec := range specs {
		if to, ok := pushedBy(spec, own); ok {
			return at(to)
		}
	}
	pulledFrom, merges := c.Get("branch."+branch+".remote"), c.All("branch."+branch+".merge")
	hasUpstream := pulledFrom != "" && pulledFrom != "." && len(merges) > 0
	switch mode := c.Get("push.default"); {
	case (mode == "upstream" || mode == "tracking") && pulledFrom == remote && len(merges) == 1 && len(specs) == 0:
		return at(Ref(merges[0]))
	case hasUpstream || len(c.URLs(remote)) > 0:
		return at(own)
	}
	return RemoteBranch{}
}

// pushedBy returns the ref to which a push refspec sends the checked-out branch own, if the refspec matches it.
func pushedBy(spec string, own Ref) (to Ref, ok bool) {
	source, destination, _ := strings.Cut(strings.TrimPrefix(spec, "+"), ":")
	if source == "HEAD" || source == "@" || source == own.Short() {
		source = string(own)
	}
	if source == "" {
		return "", false
	}
	to, ok = expand(source, cmp.Or(destination, source), own)
	if !to.Under("refs/") {
		to = BranchRef(string(to))
	}
	return to, ok
}

// PushTarget is Config.PushTarget under the repository's settings, with the OID of the remote-tracking ref.
func (r *Repo) PushTarget(ctx context.Context, branch string) (RemoteBranch, error) {
	config, err := r.Config(ctx)
	if err != nil {
		return RemoteBranch{}, err
	}
	target := config.PushTarget(branch)
	if target.Tracking != "" {
		target.OID, err = r.Resolve(ctx, string(target.Tracking))
	}
	return target, err
}
