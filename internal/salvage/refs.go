package salvage

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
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
	v, err := vault.Of(ctx, s.Repo)
	if err == nil {
		err = v.CreateRef(ctx, ref, s.Commit)
	}
	if err != nil {
		return Snapshot{}, fmt.Errorf("keep the snapshot: %w", err)
	}
	s.Ref = ref
	return s, nil
}

// Resolve returns the commit on one of the refs in repo's vault, or "" if there is no such ref.
func Resolve(ctx context.Context, repo *git.Repo, ref git.Ref) (git.OID, error) {
	v, err := vault.Of(ctx, repo)
	if err != nil || ref == "" {
		return "", err
	}
	return v.Resolve(ctx, string(ref))
}

// Refs lists the refs in repo's vault that are at or under the given names.
func Refs(ctx context.Context, repo *git.Repo, prefixes ...git.Ref) ([]git.Tip, error) {
	v, err := vault.Of(ctx, repo)
	if err != nil {
		return nil, err
	}
	return v.Refs(ctx, prefixes...)
}

// Drop deletes refs in repo's vault.
func Drop(ctx context.Context, repo *git.Repo, tips ...git.Tip) error {
	v, err := vault.Of(ctx, repo)
	if err != nil {
		return err
	}
	return v.DeleteRefs(ctx, tips)
}

// View is [vault.Vault.View] for a caller that has not opened the vault.
func View(ctx context.Context, repo *git.Repo) (*git.Repo, error) {
	v, err := vault.Of(ctx, repo)
	if err != nil {
		return nil, err
	}
	return v.View(repo), nil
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
	// Dir is the working tree whose vault has the ref.
	Dir  string    `json:"dir"`
	Repo *git.Repo `json:"-"`
}

var (
	taskInRef  = text.Pattern(`[/-]task-(\d+)\b`)
	startInRef = text.Pattern(`^` + string(Starts) + `task-(\d+)/(\d+)-`)
)

// List returns the snapshots in the given namespaces, oldest first.
func List(ctx context.Context, repo *git.Repo, namespaces ...git.Ref) ([]Saved, error) {
	v, err := vault.Of(ctx, repo)
	if err != nil {
		return nil, err
	}
	refs, err := v.Describe(ctx, namespaces...)
	list := make([]Saved, len(refs))
	for i, ref := range refs {
		subject, _, _ := strings.Cut(ref.Message, "\n")
		if m := startInRef().FindStringSubmatch(string(ref.Ref)); m != nil {
			// The snapshot of a clean tree is HEAD, which has a subject of its own.
			subject = fmt.Sprintf("task %s, before attempt %s", m[1], m[2])
		}
		list[i] = Saved{
			Ref: ref.Ref, Commit: ref.OID, Time: ref.Time, Subject: strings.TrimPrefix(subject, "belay: "), Dir: string(repo.Top), Repo: repo,
			Complete: !strings.HasSuffix(ref.Message, trailer) || !strings.Contains(ref.Message, incomplete),
		}
		if m := taskInRef().FindAllStringSubmatch(string(ref.Ref), -1); m != nil {
			if id, err := strconv.Atoi(m[len(m)-1][1]); err == nil {
				list[i].TaskID = new(task.ID(id))
			}
		}
	}
	return list, err
}
