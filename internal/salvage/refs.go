package salvage

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// The namespaces of snapshots. A ref in any of them is never moved.
const (
	// Recovered holds work that a person may want back. Only a person deletes it.
	Recovered = git.Namespace + "recovered/"
	// Starts and Results hold the tree before each attempt and after a finished one.
	Starts  = git.Namespace + "starts/"
	Results = git.Namespace + "results/"
	// Checkpoints hold the trees in between, until their task is finished.
	Checkpoints = git.Namespace + "checkpoints/"
	// Conversations hold the tree at each turn of a person's own conversations with an agent.
	Conversations = git.Namespace + "conversations/"
)

// Keep puts a snapshot on ref.
func Keep(ctx context.Context, s Snapshot, ref git.Ref) (Snapshot, error) {
	if s.Commit == "" {
		return s, nil
	}
	crash.At(crash.SnapshotTaken)
	if err := s.Repo.CreateRef(ctx, ref, s.Commit); err != nil {
		return Snapshot{}, fmt.Errorf("keep the snapshot: %w", err)
	}
	s.Ref = ref
	return s, nil
}

// Scope says whose work a recovery ref holds.
type Scope struct {
	Run task.RunID
	// Task is 0 for the project as a whole.
	Task task.ID
	// Feature and Role are "" where there is none.
	Feature string
	Role    task.Role
}

// Refs is the namespace of the scope's recovery refs.
func (s Scope) Refs() git.Ref {
	owner := "project"
	if s.Task != 0 {
		owner = "task-" + s.Task.String()
	}
	return Recovered + git.Ref(fmt.Sprintf("%d/%s/", s.Run, strings.Trim(s.Feature+"-"+owner+"-"+string(s.Role), "-")))
}

// Recover puts a snapshot on a recovery ref, unless it is on one.
func Recover(ctx context.Context, s Snapshot, scope Scope) (Snapshot, error) {
	ref := s.Ref
	if !ref.Under(Recovered) {
		ref = scope.Refs() + git.Ref(s.Commit.Short())
	}
	return Keep(ctx, s, ref)
}

// Saved is a ref that holds a snapshot.
type Saved struct {
	Ref    git.Ref `json:"ref"`
	Commit git.OID `json:"commit"`
	// TaskID is nil for a snapshot of the project as a whole.
	TaskID   *task.ID  `json:"task_id"`
	Complete bool      `json:"complete"`
	Time     time.Time `json:"time"`
	Subject  string    `json:"subject"`
	// Dir is the working tree whose repository has the ref.
	Dir  string    `json:"dir"`
	Repo *git.Repo `json:"-"`
}

var (
	taskInRef  = regexp.MustCompile(`[/-]task-(\d+)\b`)
	startInRef = regexp.MustCompile(`^` + string(Starts) + `task-(\d+)/(\d+)-`)
)

// List returns the snapshots in the given namespaces, oldest first.
func List(ctx context.Context, repo *git.Repo, namespaces ...git.Ref) ([]Saved, error) {
	refs, err := repo.Describe(ctx, namespaces...)
	list := make([]Saved, len(refs))
	for i, ref := range refs {
		subject, _, _ := strings.Cut(ref.Message, "\n")
		if m := startInRef.FindStringSubmatch(string(ref.Ref)); m != nil {
			// The snapshot of a clean tree is HEAD, which has a subject of its own.
			subject = fmt.Sprintf("task %s, before attempt %s", m[1], m[2])
		}
		list[i] = Saved{
			Ref: ref.Ref, Commit: ref.OID, Time: ref.Time, Subject: strings.TrimPrefix(subject, "belay: "), Dir: string(repo.Top), Repo: repo,
			Complete: !strings.HasSuffix(ref.Message, trailer) || !strings.Contains(ref.Message, incomplete),
		}
		if m := taskInRef.FindAllStringSubmatch(string(ref.Ref), -1); m != nil {
			if id, err := strconv.Atoi(m[len(m)-1][1]); err == nil {
				list[i].TaskID = new(task.ID(id))
			}
		}
	}
	return list, err
}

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
	if err := refuseConcealed(ctx, repo, tip); err != nil {
		return "", err
	}
	err = repo.Push(ctx, git.Push{Remote: remote, Updates: []git.Update{grant.Update()}})
	crash.At(crash.SnapshotPushed)
	return remote + "/" + grant.Update().To.Short(), err
}

// refuseConcealed refuses to push a snapshot that holds, unfiltered, a file which a filter such as git-crypt should encrypt.
func refuseConcealed(ctx context.Context, repo *git.Repo, tip git.Tip) error {
	manifest, err := Read(ctx, repo, tip.OID)
	if err != nil {
		return err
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

// refuseMissingFilter refuses to commit a file whose encrypting filter has been removed since the snapshot.
func refuseMissingFilter(ctx context.Context, repo *git.Repo, m Manifest, edits []git.Edit, items []Item) error {
	config, err := repo.Config(ctx)
	present := config.Subsections("filter")
	missing := slices.DeleteFunc(slices.Clone(m.Filters), func(name string) bool { return slices.Contains(present, name) })
	if err != nil || len(missing) == 0 || len(edits) == 0 {
		return err
	}
	raw, err := repo.Import(ctx, func(im *git.Importer) (git.Parent, error) {
		return im.Commit("belay: attributes\n", git.Parent(m.Head), edits), nil
	})
	if err != nil {
		return err
	}
	concealed, err := repo.Concealed(ctx, missing, savedFiles(items), raw, m.Head)
	if err != nil || len(concealed) == 0 {
		return err
	}
	return fault.Refused.Errorf("%s needs a filter that is no longer set up (%s); set that up again, as with: git-crypt unlock",
		text.Names(concealed), strings.Join(missing, ", "))
}

func savedFiles(items []Item) (paths []text.Raw) {
	for _, item := range items {
		if IsFile(item.Saved) {
			paths = append(paths, item.Path)
		}
	}
	return paths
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

// Branch makes a new branch of a snapshot: its HEAD and, if any of items
// differ from that, one commit with their saved content, which goes through the repository's filters.
func Branch(ctx context.Context, repo *git.Repo, m Manifest, items []Item, branch, message string) (git.OID, error) {
	var edits []git.Edit
	for _, item := range items {
		if !item.missing() && (item.Saved != item.Head || item.Conflicted()) {
			edits = append(edits, git.Edit{Path: item.Path, Object: item.Saved})
		}
	}
	err := refuseMissingFilter(ctx, repo, m, edits, items)
	if err == nil {
		edits, err = repo.Filtered(ctx, m.Head, edits)
	}
	if err != nil {
		return "", fmt.Errorf("the branch %s was not made: %w", branch, err)
	}
	tip := m.Head
	if len(edits) > 0 {
		tip, err = repo.Import(ctx, func(im *git.Importer) (git.Parent, error) {
			return im.Commit(message+"\n", git.Parent(m.Head), edits), nil
		})
	}
	if err != nil || tip == "" {
		return "", err
	}
	err = repo.CreateRef(ctx, git.BranchRef(branch), tip)
	crash.At(crash.SnapshotBranched)
	return tip, err
}

// DropBranch deletes a branch if keeper has all of its commits, and reports whether it is gone.
func DropBranch(ctx context.Context, repo *git.Repo, branch string, keeper git.Ref) (bool, error) {
	tips, err := repo.Refs(ctx, git.BranchRef(branch), keeper)
	at := git.Listing{Refs: tips}.At
	tip := at(git.BranchRef(branch))
	if err != nil || tip == "" {
		return err == nil, err
	}
	if kept, err := repo.Contains(ctx, at(keeper), tip); err != nil || !kept {
		return false, err
	}
	return true, repo.DeleteRefs(ctx, []git.Tip{{Ref: git.BranchRef(branch), OID: tip}})
}
