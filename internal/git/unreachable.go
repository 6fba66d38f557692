package git

import (
	"context"
	"errors"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// Git has no exit status for a failed connection, so these go by its words.
var (
	noAnswer = text.Pattern(`(?m)^(fatal|error|send-pack|fetch-pack): (Could not read from remote repository|unable to (access|connect|look up)|` +
		`[Tt]he remote end hung up|unexpected disconnect|early EOF|RPC failed|read error|.*(Broken pipe|Connection reset))|` +
		`\[remote failure\]|\[remote rejected\] \((Internal Server Error|Service Unavailable|Bad Gateway)\)`)
	// ownWords matches the lines of git, ssh and the server, and not those of a hook or a list of refs.
	ownWords = text.Pattern(`(?m)^((fatal|error|ERROR|remote|ssh): |\S+: Permission denied \(|Host key ).*$`)
	// quotedName matches a name or a URL, which may hold any word.
	quotedName = text.Pattern(`'[^'\s]*'|\w+://\S+`)
	turnedAway = text.Pattern(`(?i)denied|authenticat|not found|not exported|does not appear to be a git repository|host key|certificate|` +
		`(returned error:|HTTP) 4(0[0-79]|1\d|2[0-8])|cannot run|exceeds|not allowed|read.only|archived`)
)

// errSilent is a command that has run past its deadline.
var errSilent = errors.New("no answer")

// IsUnreachable reports whether err says that a remote could not be reached or has hung up, and not that it refuses.
func IsUnreachable(err error) bool {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.unreachable
	}
	failure, ok := errors.AsType[*Error](err)
	return ok && unreachable(failure.Stderr) || errors.Is(err, errSilent)
}

func unreachable(said string) bool {
	explained := quotedName().ReplaceAllString(strings.Join(ownWords().FindAllString(said, -1), "\n"), "")
	return noAnswer().MatchString(said) && !turnedAway().MatchString(explained)
}

// Try does something with a remote. late says that it comes after a wait or another try, so that what was checked before may have changed.
type Try func(late bool) error

// Retrier calls try, and again for as long as it sees fit while the error [IsUnreachable]. action is what try does with the remote.
type Retrier func(ctx context.Context, url URL, action string, try Try) error

type retrierKey struct{}

// WithRetry returns a context in which [Retry] leaves it to r.
func WithRetry(ctx context.Context, r Retrier) context.Context {
	return context.WithValue(ctx, retrierKey{}, r)
}

// Retry calls try, which must be safe to repeat. Without [WithRetry] it does so once.
func Retry(ctx context.Context, url URL, action string, try Try) error {
	if r, ok := ctx.Value(retrierKey{}).(Retrier); ok {
		return r(ctx, url, action, try)
	}
	return try(false)
}
