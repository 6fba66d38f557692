package hold

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// maxLine bounds one line from git.
const maxLine = 1 << 20

// request is one ref of a push, as git asks for it.
type request struct {
	// source is the left side of the refspec as it was typed, and "" for a deletion.
	source string
	to     git.Ref
	forced bool
}

// options are those that git has set.
type options struct {
	dryRun, atomic, signed bool
	forServer              []string
	leases                 map[git.Ref]git.OID
	// depth has git fetch's flags for a shallow fetch.
	depth []string
}

// remote is the other end of the protocol in gitremote-helpers(7).
type remote interface {
	list(ctx context.Context, forPush bool) (listing git.Listing, sha256 bool, err error)
	fetch(ctx context.Context, names []git.OID, opts options) error
	// push returns the reason for each ref that was not pushed.
	push(ctx context.Context, requests []request, opts options) (map[git.Ref]string, error)
}

// session is one conversation with git.
type session struct {
	remote
	opts    options
	wanted  []git.OID
	pushing []request
}

// converse answers git until it hangs up. A batch that git does not finish is not acted on.
func converse(ctx context.Context, in io.Reader, out io.Writer, r remote) error {
	s := &session{remote: r, opts: options{leases: map[git.Ref]git.OID{}}}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		if lines.Text() == "" && len(s.wanted)+len(s.pushing) == 0 {
			return nil
		}
		answer, err := s.answer(ctx, lines.Text())
		if err != nil {
			return err
		}
		if _, err := io.WriteString(out, answer); err != nil {
			return err
		}
	}
	return lines.Err()
}

func (s *session) answer(ctx context.Context, line string) (string, error) {
	switch word, rest, _ := strings.Cut(line, " "); word {
	case "capabilities":
		return "option\nobject-format\nfetch\npush\n\n", nil
	case "option":
		return s.opts.set(rest) + "\n", nil
	case "list":
		listing, sha256, err := s.list(ctx, rest == "for-push")
		return format(listing, sha256), err
	case "fetch":
		name, _, _ := strings.Cut(rest, " ")
		if oid, ok := git.ParseOID(name); ok {
			s.wanted = append(s.wanted, oid)
			return "", nil
		}
	case "push":
		spec, forced := strings.CutPrefix(rest, "+")
		if colon := strings.LastIndexByte(spec, ':'); colon >= 0 && git.Ref(spec[colon+1:]).Plausible() {
			s.pushing = append(s.pushing, request{spec[:colon], git.Ref(spec[colon+1:]), forced})
			return "", nil
		}
	case "":
		if line == "" {
			return s.finishBatch(ctx)
		}
	}
	return "", fmt.Errorf("git asked for %q, which belay does not understand", text.Line(line, 200))
}

func (s *session) finishBatch(ctx context.Context) (string, error) {
	wanted, pushing := s.wanted, s.pushing
	s.wanted, s.pushing = nil, nil
	if pushing == nil {
		return "\n", s.fetch(ctx, wanted, s.opts)
	}
	refused, err := s.push(ctx, pushing, s.opts)
	var answer strings.Builder
	for _, r := range pushing {
		// On "ok" git moves the tracking ref, so only a push that really happened gets it.
		if why, ok := refused[r.to]; ok {
			fmt.Fprintf(&answer, "error %s %s\n", r.to, text.Line(why, 500))
		} else {
			fmt.Fprintf(&answer, "ok %s\n", r.to)
		}
	}
	return answer.String() + "\n", err
}

func (o *options) set(option string) string {
	name, value, _ := strings.Cut(option, " ")
	value = git.Unquote(value)
	switch name {
	case "dry-run":
		o.dryRun = value == "true"
	case "atomic":
		o.atomic = value == "true"
	case "push-option":
		o.forServer = append(o.forServer, value)
	case "cas":
		ref, name, _ := strings.Cut(value, ":")
		lease, ok := git.ParseOID(name)
		if !ok {
			return "error the lease names no object"
		}
		o.leases[git.Ref(ref)] = lease
	case "depth", "deepen-since", "deepen-not":
		flags := map[string]string{"depth": "--depth=", "deepen-since": "--shallow-since=", "deepen-not": "--shallow-exclude="}
		o.depth = append(o.depth, flags[name]+value)
	case "pushcert":
		// Git asks for "if-asked" only on a setting, which the push that belay makes obeys too.
		o.signed = value == "true"
	case "verbosity", "progress", "object-format", "force-if-includes", "cloning":
	default:
		return "unsupported"
	}
	return "ok"
}

func format(listing git.Listing, sha256 bool) string {
	var answer strings.Builder
	if sha256 || len(listing.Refs) > 0 && len(listing.Refs[0].OID) == 64 {
		answer.WriteString(":object-format sha256\n")
	}
	if listing.At(listing.Head) != "" {
		fmt.Fprintf(&answer, "@%s HEAD\n", listing.Head)
	}
	for _, tip := range listing.Refs {
		fmt.Fprintf(&answer, "%s %s\n", tip.OID, tip.Ref)
		// Without this line a fetch leaves the tag behind.
		if target, annotated := listing.Peeled[tip.Ref]; annotated {
			fmt.Fprintf(&answer, "%s %s^{}\n", target, tip.Ref)
		}
	}
	return answer.String() + "\n"
}
