package git

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/belay-run/belay/internal/text"
)

// Caller returns the repository, possibly bare, of the git that started this process, or nil if that git
// runs in none. If the repository is among known, Caller starts no process.
func Caller(ctx context.Context, known []*Repo) (*Repo, error) {
	dir := os.Getenv("GIT_DIR")
	if dir == "" {
		return nil, nil
	}
	if i := slices.IndexFunc(known, func(r *Repo) bool { return SameDir(string(r.GitDir), dir) }); i >= 0 {
		return known[i], nil
	}
	here, openErr := Open(ctx, ".")
	if openErr == nil && SameDir(string(here.GitDir), dir) {
		return here, nil
	}
	out, err := command("rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir", "--show-object-format").
		output(ctx, maxOutput, "", "--git-dir="+dir)
	f := records(out, "\n")
	if err != nil || len(f) != 3 {
		return nil, err
	}
	// GIT_DIR may name a .git file, which only git can follow.
	if openErr == nil && string(here.GitDir) == f[0] {
		return here, nil
	}
	return &Repo{Top: text.Raw(f[0]), GitDir: text.Raw(f[0]), CommonDir: text.Raw(f[1]), SHA256: f[2] == "sha256"}, nil
}

type callerKey struct{}

// ForCaller returns a context whose commands stand in for the git that started this process.
// They reach remotes as that would: with its terminal, and under whatever settings it has.
func ForCaller(ctx context.Context) context.Context { return context.WithValue(ctx, callerKey{}, true) }

func forCaller(ctx context.Context) bool { return ctx.Value(callerKey{}) != nil }

// Listing is what a remote says that it has.
type Listing struct {
	Refs []Tip
	// Head is the remote's default branch.
	Head Ref
	// Peeled is what each annotated tag leads to.
	Peeled map[Ref]OID
}

// At is what ref names on the remote, or "".
func (l Listing) At(ref Ref) OID {
	if i := slices.IndexFunc(l.Refs, func(tip Tip) bool { return tip.Ref == ref }); i >= 0 {
		return l.Refs[i].OID
	}
	return ""
}

// Under lists the OIDs of the refs in the given namespaces.
func (l Listing) Under(namespaces ...Ref) (names []OID) {
	for _, tip := range l.Refs {
		if slices.ContainsFunc(namespaces, tip.Ref.Under) {
			names = append(names, tip.OID)
		}
	}
	return names
}

// contact is a command that talks to url with the user's credentials.
func contact(url URL, args ...string) call {
	return call{args: args, asUser: true, noHooks: true, env: []string{url.exactly().Env()}}
}

// ListRemote asks url for its refs. r may be nil.
func (r *Repo) ListRemote(ctx context.Context, url URL) (listing Listing, err error) {
	var out string
	c := contact(url, "ls-remote", "--symref", "--", string(url))
	if r == nil {
		out, err = c.output(ctx, maxOutput, "")
	} else {
		out, err = r.output(ctx, c)
	}
	return parseListing(out), withoutCredentials(err)
}

func parseListing(out string) Listing {
	listing := Listing{Peeled: map[Ref]OID{}}
	for _, line := range records(out, "\n") {
		switch f := refFields(line); {
		case len(f) == 3 && f[2] == "HEAD":
			listing.Head = Ref(f[1])
		case len(f) == 2 && strings.HasSuffix(f[1], "^{}"):
			listing.Peeled[Ref(strings.TrimSuffix(f[1], "^{}"))] = OID(f[0])
		case len(f) == 2 && strings.HasPrefix(f[1], "refs/"):
			listing.Refs = append(listing.Refs, Tip{Ref(f[1]), OID(f[0])})
		}
	}
	return listing
}

// FetchObjects gets the named objects and their history from url. It changes no ref.
func (r *Repo) FetchObjects(ctx context.Context, url URL, names []OID, flags ...string) error {
	if len(names) == 0 {
		return nil
	}
	args := []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc", "--no-prune", "--stdin"}
	c := contact(url, slices.Concat(args, flags, []string{"--", string(url)})...).input(joined(names, "\n"))
	// Keep the pack whole. A fetch that is killed while it unpacks leaves commits without their files.
	return withoutCredentials(r.run(ctx, c.withConfig("fetch.unpackLimit=1")))
}

// Relay makes a push without running the pre-push hook, which has run already, and returns the reason for
// each ref that was refused. The remote's own output goes to messages.
func (r *Repo) Relay(ctx context.Context, p Push, messages io.Writer, flags ...string) (map[Ref]string, error) {
	c := p.call(append([]string{"--no-verify"}, flags...)...)
	c.noHooks = true
	if !slices.Contains(flags, "--dry-run") {
		if err := r.uploadLFS(ctx, p, c); err != nil {
			return nil, err
		}
	}
	c.stderr = messages
	out, err := r.output(ctx, c)
	refused := map[Ref]string{}
	for _, line := range records(out, "\n") {
		if f := strings.Split(line, "\t"); len(f) == 3 && f[0] == "!" {
			_, reason, _ := strings.Cut(strings.TrimSuffix(f[2], ")"), "(")
			refused[Ref(f[1][strings.LastIndexByte(f[1], ':')+1:])] = reason
			err = nil // The refusal explains git's exit status.
		}
	}
	return refused, err
}

// FullName returns the full name of the ref rev: "HEAD" on a detached HEAD, and "" if rev is not a ref.
func (r *Repo) FullName(ctx context.Context, rev string) (Ref, error) {
	out, err := r.lookup(ctx, command("rev-parse", "--quiet", "--verify", "--symbolic-full-name", "--end-of-options", rev))
	return Ref(out), err
}

// SetUpstream does to a branch what git push -u does.
func (r *Repo) SetUpstream(ctx context.Context, branch Ref, remote string, to Ref) error {
	key := "branch." + branch.Short()
	if err := r.run(ctx, command("config", "--replace-all", key+".remote", remote)); err != nil {
		return err
	}
	return r.run(ctx, command("config", "--replace-all", key+".merge", string(to)))
}

// SystemConfigFile is the file of machine-wide settings, or "" if there are none.
func SystemConfigFile(ctx context.Context) (string, error) {
	choice := os.Getenv("GIT_CONFIG_SYSTEM") + "\x00" + os.Getenv("GIT_CONFIG_NOSYSTEM")
	if file, known := systemFiles.Load(choice); known {
		return file.(string), nil
	}
	file, err := findSystemConfig(ctx)
	if err == nil {
		systemFiles.Store(choice, file)
	}
	return file, err
}

// systemFiles caches findSystemConfig for each value of the variables that it depends on.
var systemFiles sync.Map

func findSystemConfig(ctx context.Context) (string, error) {
	c := command("config", "-z", "--list", "--show-scope", "--show-origin", "--no-includes")
	out, err := c.output(ctx, maxOutput, "/")
	for entry := range slices.Chunk(records(out, "\x00"), 3) {
		if entry[0] == "system" && len(entry) == 3 {
			return strings.TrimPrefix(entry[1], "file:"), err
		}
	}
	return "", err
}

// File is c in the syntax of a configuration file.
func (c Config) File() []byte {
	var file []byte
	for _, setting := range c {
		dot := strings.LastIndexByte(setting.Key, '.')
		section, sub, hasSub := strings.Cut(setting.Key[:dot], ".")
		if hasSub {
			section += ` "` + escape(sub) + `"`
		}
		file = append(file, "["+section+"]\n\t"+setting.Key[dot+1:]+` = "`+escape(setting.Value)+"\"\n"...)
	}
	return file
}
