package salvage

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// Push publishes a recovery ref as a branch of the same name, and returns it
// as "origin/belay/recovered/...". The local ref stays, whatever happens.
func Push(ctx context.Context, repo *git.Repo, tip git.Tip) (string, error) {
	grant, err := approval.ForSavedWork(tip)
	if err != nil {
		return "", err
	}
	config, err := repo.Config(ctx)
	if err != nil {
		return "", err
	}
	current, err := repo.Branch(ctx)
	if err != nil {
		return "", err
	}
	remote := config.DefaultRemote(current)
	if remote == "" {
		return "", errors.New("the repository has no remote to push to; add one with: git remote add origin URL")
	}
	if err := repo.CheckRemoteSeen(ctx, remote); err != nil {
		return "", err
	}
	v, err := vault.Of(ctx, repo)
	if err != nil {
		return "", err
	}
	if err := refuseSecret(ctx, v.View(repo), tip); err != nil {
		return "", err
	}
	// The push makes a remote-tracking ref, whose commit the repository must have.
	if err := v.Give(ctx, repo, tip.OID); err != nil {
		return "", err
	}
	err = repo.Push(ctx, git.Push{Remote: remote, Updates: []git.Update{grant.Update()}})
	crash.At(crash.SnapshotPushed)
	return remote + "/" + grant.Update().To.Short(), err
}

// refuseSecret refuses to push a snapshot that holds an ignored file or, unfiltered, one that a filter such as git-crypt should encrypt.
func refuseSecret(ctx context.Context, repo *git.Repo, tip git.Tip) error {
	manifest, err := Read(ctx, repo, tip.OID)
	if err != nil {
		return err
	}
	if ignored, err := ignoredIn(ctx, repo, manifest); err != nil {
		return err
	} else if len(ignored) > 0 {
		return fault.Refused.Errorf("it holds %s, which git ignores; see what else it has with: belay salvage show %s", text.Names(ignored), tip.Ref)
	}
	config, err := repo.Config(ctx)
	if err != nil {
		return err
	}
	filters := slices.Concat(manifest.Filters, config.Subsections("filter"))
	concealed, err := repo.Concealed(ctx, filters, savedFiles(manifest.Items), tip.OID, manifest.Head)
	if err != nil || len(concealed) == 0 {
		return err
	}
	return fault.Refused.Errorf("it holds %s without the repository's filter; make a branch to push with: belay salvage restore %s --branch NAME",
		text.Names(concealed), tip.Ref)
}

// ignoredIn lists the ignored files that have got into a snapshot: by git add -f, by git stash --all, or before their rule was written.
func ignoredIn(ctx context.Context, repo *git.Repo, m Manifest) (ignored []text.Raw, err error) {
	var untracked []text.Raw
	for _, item := range m.Items {
		if item.WasIgnored {
			ignored = append(ignored, item.Path)
		} else if item.Code == "??" && item.Nested == nil {
			untracked = append(untracked, item.Path)
		}
	}
	for _, commit := range m.Loose {
		// The third parent of a stash has the files that git did not track.
		third, err := repo.Resolve(ctx, string(commit)+"^3")
		if err != nil {
			return nil, err
		}
		files, err := repo.Tree(ctx, third)
		if err != nil {
			return nil, err
		}
		untracked = slices.AppendSeq(untracked, maps.Keys(files))
	}
	more, err := repo.WouldIgnore(ctx, untracked)
	if err != nil {
		return nil, err
	}
	committed, err := committedIgnored(ctx, repo, append([]git.OID{m.Head}, m.Loose...))
	return slices.Concat(ignored, more, committed), err
}

// committedIgnored lists the ignored files that unpushed commits add.
func committedIgnored(ctx context.Context, repo *git.Repo, tips []git.OID) (ignored []text.Raw, err error) {
	unpushed, err := repo.Graph(ctx, git.Range{Tips: tips, NotRemotes: true})
	if err != nil {
		return nil, err
	}
	changed, err := repo.ChangedBy(ctx, unpushed.Names())
	if err != nil {
		return nil, err
	}
	paths := slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(changed))...))))
	// Git refuses to look at a path below a symlink, and what has one for a parent now is not the user's ignored file.
	rules, err := repo.IgnoreRules(ctx, slices.DeleteFunc(paths, func(path text.Raw) bool { return belowLink(repo, path) }))
	for _, rule := range rules {
		if !strings.HasPrefix(rule.Pattern, "!") {
			ignored = append(ignored, rule.Path)
		}
	}
	for _, pushed := range unpushed.Boundary() {
		files, filesErr := repo.FilesAt(ctx, pushed, ignored)
		ignored, err = slices.DeleteFunc(ignored, func(path text.Raw) bool { return files[path].Mode != "" }), errors.Join(err, filesErr)
	}
	return ignored, err
}

func belowLink(repo *git.Repo, path text.Raw) bool {
	for dir := range directories(path) {
		if _, err := os.Readlink(repo.Path(dir)); err == nil {
			return true
		}
	}
	return false
}

// maxUnpushed bounds the list of unpushed commits when there is no remote branch to compare with.
const maxUnpushed = 200

// Unpushed lists the commits of head that the remote lacks. It measures
// against the remote's copy of branch, else of base, else of its default
// branch, and returns which; with none it lists the newest 200.
func Unpushed(ctx context.Context, repo *git.Repo, head git.OID, branch, base string) (commits []git.Commit, against git.Ref, err error) {
	config, err := repo.Config(ctx)
	if err != nil {
		return nil, "", err
	}
	upstream, err := repo.Upstream(ctx, branch)
	if err != nil {
		return nil, "", err
	}
	remote := git.Ref("refs/remotes/" + config.DefaultRemote(branch) + "/")
	target := config.PushTarget(branch).Tracking
	for _, anchor := range []git.Ref{target, upstream.Tracking, remote + git.Ref(branch), remote + git.Ref(base), remote + "HEAD"} {
		if !anchor.Under("refs/remotes/") {
			continue
		}
		tip, err := repo.Resolve(ctx, string(anchor))
		if err != nil {
			return nil, "", err
		}
		if tip != "" {
			commits, err = repo.Commits(ctx, git.Between(tip, head))
			return commits, anchor, err
		}
	}
	commits, err = repo.Commits(ctx, git.Range{Tips: []git.OID{head}, Limit: maxUnpushed})
	return commits, "", err
}
