package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// Update is one ref that a push changes.
type Update struct {
	// To is the ref on the remote, and OID what it will name: "" deletes it.
	To  Ref `json:"to"`
	OID OID `json:"oid"`
	// Forced allows a non-fast-forward update, if the remote's ref is still at Lease.
	// An empty Lease means that the ref must not exist.
	Forced bool `json:"forced,omitempty"`
	Lease  OID  `json:"lease,omitempty"`
}

// Push is one git push, by object id.
type Push struct {
	// Remote is a remote's name. Without one, the push goes to URL.
	Remote  string
	URL     URL
	Updates []Update
	Atomic  bool
	Options []string
}

// ErrStale is in the error of a push with a lease that no longer holds.
var ErrStale = errors.New("the remote's ref has moved")

// refusal is what the remote or the hook answered to a push.
type refusal struct {
	said               string
	stale, unreachable bool
}

func (r refusal) Error() string        { return "git push: " + r.said }
func (r refusal) Is(target error) bool { return r.stale && target == ErrStale }

type hooksKey struct{}

// WithoutHooks switches the repository's hooks off for pushes under the
// returned context. They may be files that a sandboxed agent has written.
func WithoutHooks(ctx context.Context) context.Context {
	return context.WithValue(ctx, hooksKey{}, true)
}

// PrePushInput returns the standard input of a pre-push hook for updates. was has the remote's value of each ref, where known.
func (r *Repo) PrePushInput(updates []Update, was map[Ref]OID) string {
	var lines strings.Builder
	for _, u := range updates {
		fmt.Fprintf(&lines, "%s %s %s %s\n", cmp.Or(u.OID, "(delete)"), cmp.Or(u.OID, r.zero()), u.To, cmp.Or(was[u.To], r.zero()))
	}
	return lines.String()
}

// call is the command that makes the push.
func (p Push) call(flags ...string) call {
	args := append([]string{"push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no"}, flags...)
	if p.Atomic {
		args = append(args, "--atomic")
	}
	for _, option := range p.Options {
		args = append(args, "--push-option="+option)
	}
	var specs []string
	for _, update := range p.Updates {
		specs = append(specs, string(update.OID)+":"+string(update.To))
		if update.Forced {
			args = append(args, "--force-with-lease="+string(update.To)+":"+string(update.Lease))
		}
	}
	c := command(slices.Concat(args, []string{"--", cmp.Or(p.Remote, string(p.URL))}, specs)...)
	c.asUser = true
	if p.Remote == "" {
		c = c.withEnv(p.URL.exactly().Env())
	} else if !strings.Contains(p.Remote, ":") && !strings.HasPrefix(p.Remote, "/") {
		c = c.withEnv(Config{{"remote." + p.Remote + ".mirror", "false"}}.Env())
	}
	// Replace refs and grafts must not change what is sent after it was reviewed.
	return c.withConfig("core.useReplaceRefs=false").withEnv("GIT_GRAFT_FILE=").withTimeout(longTimeout)
}

// Push sends exactly the updates in p, with the user's credentials and
// pre-push hook. The error says what the remote or the hook answered.
func (r *Repo) Push(ctx context.Context, p Push) error {
	c := p.call()
	c.noHooks = ctx.Value(hooksKey{}) != nil
	if err := r.CheckSeen(ctx, c.runs()); err != nil {
		return err
	}
	if c.noHooks {
		if err := r.uploadLFS(ctx, p, c); err != nil {
			return err
		}
	}
	c, err := r.withoutNamedHooks(ctx, c)
	if err != nil {
		return err
	}
	// Pass no --git-dir, so that a hook gets the same environment as under the user's own push.
	out, err := c.output(ctx, maxOutput, string(r.Top))
	failure, refused := errors.AsType[*Error](withoutCredentials(err))
	if !refused {
		return err
	}
	var said []string
	noise := func(line string) bool {
		return strings.HasPrefix(line, "To ") || strings.HasPrefix(line, "hint:") || strings.HasPrefix(line, "error: failed to push some")
	}
	for line := range strings.Lines(out + failure.Stderr) {
		if f := strings.Split(strings.TrimSpace(line), "\t"); len(f) == 3 && f[0] == "!" {
			said = append(said, f[2])
		} else if len(f) != 3 && f[0] != "Done" && !noise(line) {
			said = append(said, line)
		}
	}
	return refusal{text.Line(text.Tail(strings.Join(said, " "), 1500), 1500), slices.Contains(said, "[rejected] (stale info)"), unreachable(out + failure.Stderr)}
}
