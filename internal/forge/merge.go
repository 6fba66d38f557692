package forge

import (
	"fmt"
	"net/http"

	"github.com/belay-run/belay/internal/git"
)

// needsMerge reports whether a pull request has yet to be merged at commit. If it cannot be, that is an error.
func needsMerge(pull Pull, commit git.OID) (bool, error) {
	switch {
	case commit == "" || pull.Head != commit:
		return false, fmt.Errorf("%w: its head is %s", ErrNotMergeable, pull.Head)
	case pull.State == StateClosed:
		return false, fmt.Errorf("%w: it is closed", ErrNotMergeable)
	case pull.Draft:
		return false, fmt.Errorf("%w: it is a draft", ErrNotMergeable)
	}
	return pull.State == StateOpen, nil
}

// mergeError marks the answer to a merge as [ErrNotMergeable], if its status is a refusal.
func mergeError(status int, err error) error {
	switch status {
	case http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusConflict, http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %w", ErrNotMergeable, err)
	}
	return err
}
