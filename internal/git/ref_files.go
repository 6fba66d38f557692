package git

import (
	"bytes"
	"compress/zlib"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// A task asks about refs a dozen times, and starting git is most of what that costs. So refs are read from
// their files, as gitrepository-layout(5) describes them. Git is asked wherever those are at all unusual.

// plainRef matches names that git surely accepts.
var plainRef = text.Pattern(`^refs(/[\w+#-]+(\.[\w+#-]+)*)+$`)

// ownRefs are the refs that each working tree has for itself.
var ownRefs = []Ref{"refs/bisect/", "refs/worktree/", "refs/rewritten/"}

var errAskGit = errors.New("only git can read these refs")

// refFiles has what the files say of each ref: an object's name, or "ref: " and another ref's.
type refFiles map[Ref]string

// readRefs reads the refs at or under prefixes. It reports false if git has to be asked.
func (r *Repo) readRefs(prefixes ...Ref) (refFiles, bool) {
	hasOwnRefs := func(dir Ref) bool { return exists(r.private(string(dir))) || exists(r.shared(string(dir))) }
	if exists(r.shared("reftable")) || !r.Exists() || !exists(r.shared("refs")) || slices.ContainsFunc(ownRefs, hasOwnRefs) {
		return nil, false
	}
	refs := refFiles{}
	for _, prefix := range prefixes {
		name := strings.TrimSuffix(string(prefix), "/")
		if name != "refs" && !plainRef().MatchString(name) || r.addLooseRefs(refs, prefix) != nil {
			return nil, false
		}
	}
	// The packed refs are read last, since git packs a ref before it deletes its file.
	return refs, r.addPackedRefs(refs, prefixes) == nil
}

func (r *Repo) addLooseRefs(refs refFiles, prefix Ref) error {
	return filepath.WalkDir(r.shared(string(prefix)), func(path string, entry fs.DirEntry, err error) error {
		ref := Ref(strings.TrimPrefix(path, string(r.CommonDir)+"/"))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || entry.IsDir() || strings.HasSuffix(path, ".lock"):
			return err
		case !entry.Type().IsRegular() || !plainRef().MatchString(string(ref)) || !atOrUnder(string(ref), prefix):
			return errAskGit
		}
		content, err := os.ReadFile(path)
		refs[ref] = strings.TrimSuffix(string(content), "\n")
		if err == nil && !r.isName(refs[ref]) && !strings.HasPrefix(refs[ref], "ref: ") {
			return errAskGit
		}
		return err
	})
}

func (r *Repo) addPackedRefs(refs refFiles, prefixes []Ref) error {
	packed, err := os.ReadFile(r.shared("packed-refs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for line := range strings.Lines(string(packed)) {
		line, whole := strings.CutSuffix(line, "\n")
		name, ref, _ := strings.Cut(line, " ")
		wanted := slices.ContainsFunc(prefixes, func(prefix Ref) bool { return atOrUnder(ref, prefix) })
		switch {
		case strings.HasPrefix(line, "#") || strings.HasPrefix(line, "^"):
		case !whole || len(name) != len(r.zero()) || wanted && (!r.isName(name) || !plainRef().MatchString(ref)):
			return errAskGit
		case wanted && refs[Ref(ref)] == "":
			refs[Ref(ref)] = name
		}
	}
	return err
}

// atOrUnder is how git for-each-ref matches a pattern without wildcards.
func atOrUnder(ref string, prefix Ref) bool {
	rest, found := strings.CutPrefix(ref, string(prefix))
	return found && (rest == "" || rest[0] == '/' || strings.HasSuffix(string(prefix), "/"))
}

// isName reports whether s is the full name of an object.
func (r *Repo) isName(s string) bool {
	zero := r.zero()
	return len(s) == len(zero) && OID(s).Sound() && OID(s) != zero
}

// tips lists the refs that are not symbolic, sorted.
func (refs refFiles) tips() (tips []Tip) {
	for _, ref := range slices.Sorted(maps.Keys(refs)) {
		if OID(refs[ref]).Sound() {
			tips = append(tips, Tip{ref, OID(refs[ref])})
		}
	}
	return tips
}

// split parts all of a repository's refs into the ordinary and the symbolic. It reports false unless each of the latter names one of the former.
func (refs refFiles) split() (ordinary map[Ref]OID, symbolic map[Ref]Ref, ok bool) {
	ordinary, symbolic = map[Ref]OID{}, map[Ref]Ref{}
	for ref, content := range refs {
		target, isSymbolic := strings.CutPrefix(content, "ref: ")
		switch reached := refs[Ref(target)]; {
		case !isSymbolic:
			ordinary[ref] = OID(content)
		case reached == "" || !OID(reached).Sound():
			return nil, nil, false
		default:
			symbolic[ref] = Ref(target)
		}
	}
	return ordinary, symbolic, true
}

// readCommitAt returns the commit that a ref names, or "" if git has to be asked. It knows only commits that are too new to be packed.
func (r *Repo) readCommitAt(ref Ref) OID {
	refs, ok := r.readRefs(ref)
	name := refs[ref]
	if !ok || !r.isName(name) {
		return ""
	}
	deflated, err := os.ReadFile(filepath.Join(r.Objects(), name[:2], name[2:]))
	if err != nil {
		return ""
	}
	object, err := zlib.NewReader(bytes.NewReader(deflated))
	if err != nil {
		return ""
	}
	if content, err := io.ReadAll(io.LimitReader(object, maxOutput)); err != nil || !bytes.HasPrefix(content, []byte("commit ")) {
		return ""
	}
	return OID(name)
}
