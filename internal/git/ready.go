package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// probeTimeout bounds a check that involves a signer or a remote.
const probeTimeout = 30 * time.Second

// CheckIdentity returns the committer's name and address, or an error if git has no identity.
func (r *Repo) CheckIdentity(ctx context.Context) (string, error) {
	var identity string
	for _, variable := range []string{"GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"} {
		out, err := r.line(ctx, command("var", variable))
		if exitedWith(err, 128) {
			return "", errors.New("git has no identity, so nothing can be committed")
		} else if err != nil {
			return "", err
		}
		identity = out[:strings.LastIndexByte(out, '>')+1]
	}
	return identity, nil
}

// CheckWritable reports whether a commit could be stored.
func (r *Repo) CheckWritable() error {
	for _, dir := range []string{string(r.GitDir), r.shared("objects")} {
		probe, err := os.CreateTemp(dir, "tmp_belay_")
		if err == nil {
			err = errors.Join(probe.Close(), os.Remove(probe.Name()))
		}
		if err != nil {
			return fmt.Errorf("the git directory is not writable, so nothing can be committed: %w", err)
		}
	}
	return nil
}

// CheckSigning signs a commit, outside the repository, as git commit would.
func (r *Repo) CheckSigning(ctx context.Context) error {
	return withTempDir(func(dir string) error {
		c := command("commit-tree", "-S", "-m", "signing check", r.orEmptyTree(""))
		return r.run(ctx, c.withEnv("GIT_OBJECT_DIRECTORY="+dir).withTimeout(probeTimeout))
	})
}

// CheckPush asks a remote whether it would take a push from this
// user, and sends nothing.
func (r *Repo) CheckPush(ctx context.Context, to RemoteBranch) error {
	c := command("push", "--dry-run", "--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no",
		"--", to.Remote, "HEAD:"+string(to.RemoteRef))
	out, err := r.output(ctx, c.withTimeout(probeTimeout))
	// A rejected ref shows that the remote accepted the user. The branch is only behind, and the agent can pull.
	if strings.Contains(out, "\t[rejected]") {
		return nil
	}
	return err
}

// Do runs a git command with the user's own settings, for setting up a
// repository that belay made itself.
func Do(ctx context.Context, dir string, args ...string) (string, error) {
	out, err := call{args: args, asUser: true}.output(ctx, maxOutput, dir)
	return strings.TrimSpace(out), err
}
