package forge

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// masked names the action in each error of an API, and keeps the token out of errors and logs.
type masked struct {
	api  API
	site site
}

// failure is an error's masked text. Its kind, if it has one, is an error that callers test for.
type failure struct {
	text string
	kind error
}

func (f failure) Error() string { return f.text }
func (f failure) Unwrap() error { return f.kind }

func (m masked) hide(s string) string { return strings.ReplaceAll(s, m.site.token, "[masked]") }

// explain does not wrap err, which may hold the token.
func (m masked) explain(ctx context.Context, action string, err error) error {
	if err == nil {
		return nil
	}
	said := fmt.Sprintf("%s on %s: %s", action, m.site.url, text.Line(m.hide(err.Error()), 1000))
	if ctx.Err() != nil {
		return failure{said, ctx.Err()}
	}
	if down, ok := errors.AsType[*Down](err); ok {
		return &Down{Until: down.Until, Err: errors.New(said)}
	}
	if errors.Is(err, ErrNotMergeable) {
		return failure{said, ErrNotMergeable}
	}
	return errors.New(said)
}

func (m masked) Self(ctx context.Context) (Login, error) {
	self, err := m.api.Self(ctx)
	if err == nil && self == "" {
		err = errors.New("its answer names no account; check forge.url and forge.kind")
	}
	return self, m.explain(ctx, "ask whose token this is", err)
}

func (m masked) DefaultBranch(ctx context.Context) (string, error) {
	branch, err := m.api.DefaultBranch(ctx)
	return branch, m.explain(ctx, "ask for the default branch", err)
}

func (m masked) MayWrite(ctx context.Context, who Login) (bool, error) {
	if who == "" {
		return false, nil
	}
	may, err := m.api.MayWrite(ctx, who)
	return may, m.explain(ctx, fmt.Sprintf("ask whether %s may write", who), err)
}

func (m masked) Labelled(ctx context.Context, label string) ([]Listed, error) {
	issues, err := m.api.Labelled(ctx, label)
	return issues, m.explain(ctx, "list the issues", err)
}

func (m masked) Issue(ctx context.Context, number Number, label string) (Issue, error) {
	issue, err := m.api.Issue(ctx, number, label)
	return issue, m.explain(ctx, fmt.Sprintf("read issue %d", number), err)
}

func (m masked) Open(ctx context.Context, r Request) (Opened, error) {
	opened, err := m.api.Open(ctx, r)
	if err == nil && opened.Number == 0 {
		err = errors.New("its answer names no pull request; check forge.url and forge.kind")
	}
	return opened, m.explain(ctx, "open the pull request", err)
}

func (m masked) PullFor(ctx context.Context, branch string) (*Pull, error) {
	pull, err := m.api.PullFor(ctx, branch)
	return pull, m.explain(ctx, "look for the pull request of "+branch, err)
}

func (m masked) OpenPulls(ctx context.Context) ([]Listed, error) {
	pulls, err := m.api.OpenPulls(ctx)
	return pulls, m.explain(ctx, "list the pull requests", err)
}

func (m masked) Pull(ctx context.Context, number Number) (Pull, error) {
	pull, err := m.api.Pull(ctx, number)
	return pull, m.explain(ctx, fmt.Sprintf("read pull request %d", number), err)
}

func (m masked) Discussion(ctx context.Context, number Number) (Discussion, error) {
	discussion, err := m.api.Discussion(ctx, number)
	return discussion, m.explain(ctx, fmt.Sprintf("read the comments of pull request %d", number), err)
}

func (m masked) Reply(ctx context.Context, number Number, to Comment, body string) error {
	return m.explain(ctx, fmt.Sprintf("add a comment to pull request %d", number), m.api.Reply(ctx, number, to, body))
}

func (m masked) Merge(ctx context.Context, number Number, commit git.OID) error {
	return m.explain(ctx, fmt.Sprintf("merge pull request %d", number), m.api.Merge(ctx, number, commit))
}

func (m masked) Checks(ctx context.Context, commit git.OID) ([]Check, error) {
	checks, err := m.api.Checks(ctx, commit)
	return checks, m.explain(ctx, fmt.Sprintf("list the checks of %s", commit), err)
}

func (m masked) Log(ctx context.Context, check Check) (string, error) {
	log, err := m.api.Log(ctx, check)
	return m.hide(log), m.explain(ctx, "read the log of "+text.Line(check.Name, 100), err)
}

func (m masked) SetStatus(ctx context.Context, commit git.OID, check Check) error {
	return m.explain(ctx, fmt.Sprintf("set a status of %s", commit), m.api.SetStatus(ctx, commit, check))
}
