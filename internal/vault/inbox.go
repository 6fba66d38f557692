package vault

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
)

// A command inside the fence cannot write to the vault. It leaves its snapshot in the inbox, in git's directory,
// and the next command outside that opens the vault collects it. Each file has a line "COMMIT REF" and then a pack.
const (
	inboxDir    = "inbox"
	inboxSuffix = ".snapshot"
)

// Recovered holds the recovery refs, which are the only ones that the inbox can make.
const Recovered = git.Namespace + "recovered/"

// ReadOnly reports whether this process is kept from writing to the vault. It tries, since a fence does not show in permissions.
func (v *Vault) ReadOnly() bool {
	probe, err := os.CreateTemp(v.Objects(), "tmp_obj_")
	if err == nil {
		err = errors.Join(probe.Close(), os.Remove(probe.Name()))
	}
	return errors.Is(err, fs.ErrPermission)
}

// Deposit leaves a commit of a scratch repository in the inbox, with all of its history that no saved ref reaches.
func (v *Vault) Deposit(ctx context.Context, scratch *git.Repo, tip git.Tip) (err error) {
	saved, err := v.Refs(ctx, git.Namespace)
	if err != nil {
		return err
	}
	dir := v.Source.OwnFile(inboxDir)
	if err := errors.Join(os.MkdirAll(dir, 0o700), scratch.AddAlternate(v.Objects())); err != nil {
		return err
	}
	name := strings.ReplaceAll(string(tip.Ref), "/", "-") + inboxSuffix
	file, err := renameio.NewPendingFile(filepath.Join(dir, name), renameio.WithTempDir(dir))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Cleanup()) }()
	if _, err := fmt.Fprintln(file, tip.OID, tip.Ref); err != nil {
		return err
	}
	if err := scratch.Bundle(ctx, file, []git.OID{tip.OID}, git.Listing{Refs: saved}.Under(git.Namespace)); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// collect empties the inbox into the vault. What it cannot take stays there, so that no file can keep the vault from opening.
func (v *Vault) collect(ctx context.Context) {
	dir := v.Source.OwnFile(inboxDir)
	names, _ := namesIn(dir) // Most repositories have none.
	for _, name := range names {
		if path := filepath.Join(dir, name); strings.HasSuffix(name, inboxSuffix) && v.admit(ctx, path) == nil {
			_ = os.Remove(path) // To take it again changes nothing.
		}
	}
}

// admit stores one file of the inbox. An agent may have written it.
func (v *Vault) admit(ctx context.Context, path string) (err error) {
	file, _, err := scan.OpenFile(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	in := bufio.NewReader(file)
	var tip git.Tip
	if _, err := fmt.Fscanln(in, &tip.OID, &tip.Ref); err != nil {
		return err
	}
	if !tip.Ref.Under(Recovered) {
		return fmt.Errorf("%s is no recovery ref", tip.Ref)
	}
	if _, err := v.Admit(ctx, in, math.MaxInt64); err != nil {
		return err
	}
	if commit, err := v.Resolve(ctx, string(tip.OID)); err != nil || commit != tip.OID {
		return errors.Join(err, fmt.Errorf("%s is no commit", tip.OID))
	}
	return v.CreateRef(ctx, tip.Ref, tip.OID)
}
