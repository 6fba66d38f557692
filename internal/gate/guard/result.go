package guard

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/gate/guard/secret"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// readResult compares the tip with what was before the task's commits. What it finds there, a later commit can mend.
func (r *reading) readResult(ctx context.Context) (err error) {
	if r.fork, err = r.Repo.Fork(ctx, r.sinceOwn()); err != nil {
		return err
	}
	all, err := r.Repo.Deltas(ctx, r.fork, r.tip)
	if err != nil {
		return err
	}
	touched := map[text.Raw]bool{}
	for _, t := range r.touches {
		if r.own[t.Commit] {
			touched[t.Path], touched[t.RenamedFrom] = true, true
			r.markers[t.Path] = r.markers[t.Path] || r.markers[t.RenamedFrom]
		}
	}
	net := slices.DeleteFunc(slices.Clone(all), func(d git.Delta) bool { return !touched[d.Path] })
	if err := r.findMarkers(ctx, net); err != nil {
		return err
	}
	if err := r.findGitlinks(ctx, net); err != nil || !r.policy.isOwn(r.Repo) {
		return err
	}
	r.Net = net
	r.findProtected(net)
	if err := r.findReverted(ctx, all); err != nil {
		return err
	}
	return r.compareTests(ctx, net)
}

// sinceOwn is the part of the graph that the task has made, or that builds on that.
func (r *reading) sinceOwn() git.Graph {
	builds := map[git.OID]bool{}
	for _, node := range slices.Backward(r.Graph) {
		builds[node.OID] = r.own[node.OID] || slices.ContainsFunc(node.Parents, func(parent git.OID) bool { return builds[parent] })
	}
	return slices.DeleteFunc(slices.Clone(r.Graph), func(node git.Node) bool { return !builds[node.OID] })
}

// countMarkers counts the lines with which git opens or closes a conflict. The line between the sides may also be a heading's.
func countMarkers(content string) (n int) {
	if !strings.Contains(content, "<<<<<<<") && !strings.Contains(content, ">>>>>>>") {
		return 0
	}
	for line := range strings.Lines(content) {
		if strings.HasPrefix(line, "<<<<<<< ") || strings.HasPrefix(line, ">>>>>>> ") {
			n++
		}
	}
	return n
}

func (r *reading) findMarkers(ctx context.Context, net []git.Delta) error {
	marked := slices.DeleteFunc(slices.Clone(net), func(d git.Delta) bool { return !r.markers[d.Path] || !r.policy.Runs(task.ConflictMarkers) })
	return r.eachPair(ctx, marked, MaxBlob, func(d git.Delta, old, now string, _ bool) {
		if countMarkers(now) > countMarkers(old) {
			r.Stop(task.ConflictMarkers, d.Path, "it has the markers of a merge conflict")
		}
	})
}

// eachPair passes fn both contents of each delta. whole is false if one is larger than limit, and so is cut.
func (r *reading) eachPair(ctx context.Context, deltas []git.Delta, limit int64, fn func(d git.Delta, old, now string, whole bool)) error {
	isFile := func(side git.Object) bool { return side.Mode != "" && side.Mode != git.ModeGitlink }
	deltas = slices.DeleteFunc(slices.Clone(deltas), func(d git.Delta) bool { return !isFile(d.Old) && !isFile(d.New) })
	// A side that is no file reads the other one, and drops it.
	var names []git.OID
	for _, d := range deltas {
		pair := slices.DeleteFunc([]git.Object{d.Old, d.New}, func(side git.Object) bool { return !isFile(side) })
		names = append(names, pair[0].OID, pair[len(pair)-1].OID)
	}
	var old string
	var oldSize int64
	return r.Repo.EachObject(ctx, names, func(i int, size int64, content io.Reader) (err error) {
		d, isOld := deltas[i/2], i%2 == 0
		var read strings.Builder
		if isOld && isFile(d.Old) || !isOld && isFile(d.New) {
			_, err = io.Copy(&read, io.LimitReader(content, limit))
		}
		if isOld {
			old, oldSize = read.String(), size
		} else {
			fn(d, old, read.String(), max(oldSize, size) <= limit)
		}
		return err
	})
}

func (r *reading) findGitlinks(ctx context.Context, net []git.Delta) error {
	added := slices.DeleteFunc(slices.Clone(net), func(d git.Delta) bool { return d.New.Mode != git.ModeGitlink || d.Old.Mode == git.ModeGitlink })
	if len(added) == 0 {
		return nil
	}
	const file = ".gitmodules"
	files, err := r.Repo.FilesAt(ctx, r.tip, []text.Raw{file})
	var modules git.Config
	if err == nil && files[file].OID != "" {
		// A file that git cannot read has no entry.
		modules, _ = r.Repo.BlobConfig(ctx, files[file].OID)
	}
	for _, d := range added {
		if !slices.ContainsFunc(modules.Subsections("submodule"), func(name string) bool {
			return strings.TrimSuffix(modules.Get("submodule."+name+".path"), "/") == string(d.Path) && modules.Get("submodule."+name+".url") != ""
		}) {
			r.Stop(task.Gitlink, d.Path, "this is a repository of its own with no entry in .gitmodules, so none of its files is committed")
		}
	}
	return err
}

func (r *reading) findProtected(net []git.Delta) {
	for _, d := range net {
		switch path := string(d.Path); {
		case strings.EqualFold(path, config.TeamFileName):
			r.Stop(task.ProtectedPath, d.Path, "it has the team's settings, which no task may change")
		case r.policy.Protected.MatchIn(r.policy.Suite.Prefix, path):
			r.Stop(task.ProtectedPath, d.Path, "no task may change this (guards.protected)")
		case slices.Contains(secret.ConfigFiles, path) || slices.Contains(secret.IgnoreFiles, path):
			r.Flag(task.Secret, d.Path, "the task changed what the scanner lets through in later tasks")
		}
	}
}
