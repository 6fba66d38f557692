package deinit

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// leftovers lists what a finished task left uncommitted in the snapshot at tip,
// and neither the working tree nor the history of staying has now.
func (r *repository) leftovers(ctx context.Context, tip git.Tip, staying []git.OID) (lost []text.Raw, err error) {
	key, isResult := strings.CutPrefix(string(tip.Ref), string(salvage.Results))
	// A ref with one of these suffixes has an earlier commit, or the output of the set-up and the check.
	if !isResult || strings.HasSuffix(key, "-worked") || strings.HasSuffix(key, "-left") {
		return nil, nil
	}
	end, err := salvage.Read(ctx, r.Repo, tip.OID)
	if err != nil || len(end.Items) == 0 {
		return nil, err
	}
	var start salvage.Manifest
	if i := slices.IndexFunc(r.tips, func(t git.Tip) bool { return t.Ref == salvage.Starts+git.Ref(key) }); i >= 0 {
		if start, err = salvage.Read(ctx, r.Repo, r.tips[i].OID); err != nil {
			return nil, err
		}
	}
	// A deletion has no content, and what the task found there is not its work.
	end.Items = slices.DeleteFunc(end.Items, func(item salvage.Item) bool {
		found, dirty := start.Find(item.Path)
		unchanged := dirty && item.Nested == nil && found.Saved == item.Saved && found.Index == item.Index
		return unchanged || item.File.Kind == scan.Absent && !item.Staged()
	})
	if r.now == nil {
		if r.now, err = scan.Read(ctx, r.Repo, nil); err != nil {
			return nil, err
		}
	}
	trace, err := salvage.Trace(ctx, end, r.now, nil)
	if err != nil || len(trace.Lost) == 0 {
		return nil, err
	}
	committed, err := r.blobsSince(ctx, end.Head, staying)
	return slices.DeleteFunc(trace.Lost, func(path text.Raw) bool {
		item, _ := end.Find(path)
		safe := func(o git.Object) bool { return o.OID == "" || o == item.Head || committed[o.OID] }
		return item.Nested == nil && safe(item.Saved) && safe(item.Index)
	}), err
}

// blobsSince returns the blobs that the history of tips has added since base.
func (r *repository) blobsSince(ctx context.Context, base git.OID, tips []git.OID) (map[git.OID]bool, error) {
	blobs := map[git.OID]bool{}
	commits, err := r.Commits(ctx, git.Range{Tips: tips, Not: []git.OID{base}})
	if err != nil || len(commits) == 0 {
		return blobs, err
	}
	return blobs, r.EachCommitPatch(ctx, git.Names(commits), 1, func(p *git.Patch) error {
		blobs[p.Blob] = true
		return nil
	})
}
