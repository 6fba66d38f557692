package home

import (
	"context"
	"encoding/json"
	"path/filepath"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/store"
)

// SharedDir is where belay keeps what belongs to the project's repository. It lies in
// git's own directory, which no clean reaches. checkout is nil for a project that is no repository.
func (h *Home) SharedDir(checkout *git.Repo) string {
	if checkout == nil {
		return h.Dir.Path()
	}
	return filepath.Join(string(checkout.CommonDir), "belay")
}

// Approvals opens the ledger of the project's repository.
func (h *Home) Approvals(ctx context.Context, checkout *git.Repo) (*approval.Ledger, error) {
	id, err := store.Read(ctx, h.Store, (*store.Tx).Identity)
	if err != nil {
		return nil, err
	}
	return approval.Open(h.SharedDir(checkout), approval.Project{ID: approval.ProjectID(id), Dir: h.Dir.Root}), nil
}

// moveOldApprovals finishes the store's migration by handing the project's approvals to the
// ledger. If it is cut off, they are appended a second time, which changes nothing.
func (h *Home) moveOldApprovals(ctx context.Context) error {
	if old, err := store.Read(ctx, h.Store, (*store.Tx).OldApprovals); err != nil || len(old) == 0 {
		return err
	}
	checkout, err := h.Dir.Repo(ctx)
	if err != nil {
		return err
	}
	ledger, err := h.Approvals(ctx, checkout)
	if err != nil {
		return err
	}
	return h.Store.Update(ctx, func(tx *store.Tx) error {
		// Another command may have moved them meanwhile.
		old, err := tx.OldApprovals()
		if err != nil {
			return err
		}
		entries := make([]approval.Entry, len(old))
		for i := range old {
			if err := json.Unmarshal([]byte(old[i]), &entries[i]); err != nil {
				return err
			}
		}
		if err := ledger.Append(ctx, entries...); err != nil {
			return err
		}
		return tx.ForgetOldApprovals()
	})
}
