// Package publish works out what held pushes would deliver, and sends them by
// object id once they are cleared.
package publish

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
)

// salvaged holds recovery refs that the user pushed. Nobody has reviewed those.
const salvaged git.Ref = "refs/heads/belay/recovered/"

// remote is a remote as it is now. Tracking refs could be stale, or forged.
type remote struct {
	git.Listing
	repo   *git.Repo
	config git.Config
}

// connect lists the remote of pushes, which all go from one repository to one
// URL, and fetches what it takes to tell which commits that has. The repository is taken to have those in had.
func connect(ctx context.Context, pushes []*gate.Delivery, had ...git.OID) (r remote, err error) {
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
	if len(had) > 0 {
		slices.Sort(had)
		wanted = slices.DeleteFunc(wanted, func(oid git.OID) bool { _, found := slices.BinarySearch(had, oid); return found })
	}
	for _, push := range pushes {
		wanted = slices.DeleteFunc(wanted, func(oid git.OID) bool { return buildsOn(push, oid) })
	}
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

// published is what the remote's branches and tags name, but for one of them.
func (r remote) published(except git.Ref) (names []git.OID) {
	for _, tip := range r.Refs {
		if (tip.Ref.Under(git.Branches) || tip.Ref.Under(git.Tags)) && !tip.Ref.Under(salvaged) && tip.Ref != except {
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
			i, index[key(d)] = len(all), len(all)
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
