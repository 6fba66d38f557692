package vault_test

import (
	"context"
	"crypto/rand"
	"errors"
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/vault"
)

func TestAStoppedImportLeavesNoTemporaryPack(t *testing.T) {
	r := gittest.New(t)
	repo, err := git.Open(t.Context(), r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	v, err := vault.Of(t.Context(), repo)
	if err != nil {
		t.Fatal(err)
	}
	drafts := func() string { return gittest.At(t, v.Dir()).Sh("find . -name 'tmp_*' -o -name '*crash*'") }
	ctx, stop := context.WithCancel(t.Context())
	var during string
	_, err = v.Import(ctx, func(im *git.Importer) (git.Parent, error) {
		// This is more than a pipe holds, so git is at work once it is written.
		_, err := im.Blob(rand.Reader, 10<<20)
		during = drafts()
		stop()
		_, nextErr := im.Blob(rand.Reader, 1<<30)
		return "", errors.Join(err, nextErr)
	})
	if !errors.Is(err, context.Canceled) || during == "" || drafts() != "" {
		t.Errorf("got %v, with %q during the import and %q after it", err, during, drafts())
	}
}
