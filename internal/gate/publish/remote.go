// Package publish works out what held pushes would deliver, and sends them by
// object id once they are approved.
package publish

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
)

// recoveryBranches holds recovery refs that the user pushed. Nobody has reviewed those.
const recoveryBranches git.Ref = "refs/heads/belay/recovered/"

// remote is what a remote lists now. Tracking refs are not used instead, since they could be stale or forged.
type remote struct {
	git.Listing
	repo   *git.Repo
	config git.Config
}

// connect is connectOnce, tried again while the remote cannot be reached.
func connect(ctx context.Context, pushes []*gate.Delivery, had ...git.OID) (r remote, err error) {
	err = git.Retry(ctx, pushes[0].URL, "list", func(bool) (err error) {
		r, err = connectOnce(ctx, pushes, had...)
		return err
	})
	return r, err
}

// connectOnce lists the remote of pushes, which all go from one repository to one URL, and fetches
// the tips that are needed to tell which commits it has. Those in had are assumed to be here already.
func connectOnce(ctx context.Context, pushes []*gate.Delivery, had ...git.OID) (r remote, err error) {
	first := pushes[0]
	r.repo = first.Repo
	err = git.Together(func() (err error) {
		r.config, err = r.repo.Config(ctx)
		return err
	}, func() (err error) {
		r.Listing, err = r.repo.ListRemote(ctx, first.URL)
		return err
	})
	if err != nil {
		return r, err
	}
	targets := map[git.Ref]bool{r.Head: true}
	for _, push := range pushes {
		targets[push.To] = true
	}
	var wanted []git.OID
	for _, tip := range r.Refs {
		if targets[tip.Ref] || r.config.Tracking(first.Remote, tip.Ref) != "" {
			wanted = append(wanted, tip.OID)
		}
	}
	slices.Sort(had)
	wanted = slices.DeleteFunc(wanted, func(oid git.OID) bool {
		_, found := slices.BinarySearch(had, oid)
		return found || slices.ContainsFunc(pushes, func(d *gate.Delivery) bool { return buildsOn(d, oid) })
	})
	present, err := r.repo.Sizes(ctx, wanted)
	if err != nil {
		return r, err
	}
	missing := slices.DeleteFunc(wanted, func(oid git.OID) bool { _, ok := present[oid]; return ok })
	return r, r.repo.FetchObjects(ctx, first.URL, missing)
}

// buildsOn reports whether this process has read commit as a parent of what d adds.
// The repository has it then, and it cannot contain d's own commit.
func buildsOn(d *gate.Delivery, commit git.OID) bool {
	return len(d.Adds) > 0 && slices.Contains(d.StandsOn, commit)
}

// published returns the tips of the remote's branches and tags, without except and the recovery branches.
func (r remote) published(except git.Ref) (names []git.OID) {
	for _, tip := range r.Refs {
		if (tip.Ref.Under(git.Branches) || tip.Ref.Under(git.Tags)) && !tip.Ref.Under(recoveryBranches) && tip.Ref != except {
			names = append(names, tip.OID)
		}
	}
	return names
}

// has reports whether all of commits are published.
func (r remote) has(ctx context.Context, commits ...git.OID) (bool, error) {
	lacking, err := r.repo.Commits(ctx, git.Range{Tips: commits, Not: r.published(""), Limit: 1})
	return len(lacking) == 0, err
}

// groups sorts deliveries by key, in the order that each key first appears.
func groups(deliveries []*gate.Delivery, key func(*gate.Delivery) string) (all [][]*gate.Delivery) {
	index := map[string]int{}
	for _, d := range deliveries {
		i, seen := index[key(d)]
		if !seen {
			i = len(all)
			index[key(d)] = i
			all = append(all, nil)
		}
		all[i] = append(all[i], d)
	}
	return all
}

func byRemote(deliveries []*gate.Delivery) [][]*gate.Delivery {
	return groups(deliveries, func(d *gate.Delivery) string { return string(d.Repo.CommonDir) + "\x00" + string(d.URL) })
}

func refuse(deliveries []*gate.Delivery, why string) {
	for _, d := range deliveries {
		if d.Status == gate.Held {
			d.Status, d.Why = gate.Refused, why
		}
	}
}
