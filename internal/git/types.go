package git

import (
	"strings"

	"github.com/belay-run/belay/internal/git/oid"
	"github.com/belay-run/belay/internal/text"
)

// OID is the full name of an object. The empty OID is no object.
type OID = oid.ID

// ParseOID accepts only a full SHA-1 or SHA-256 name.
func ParseOID(s string) (OID, bool) {
	if s == "" || !OID(s).Sound() {
		return "", false
	}
	return printedOID(s), true
}

// printedOID reads a name that git printed, where all zeros means none.
func printedOID(s string) OID {
	if strings.Trim(s, "0") == "" {
		return ""
	}
	return OID(s)
}

// Ref is the full name of a ref, such as refs/heads/main.
type Ref string

// The namespaces of a repository's refs.
const (
	Branches Ref = "refs/heads/"
	Tags     Ref = "refs/tags/"
	Remotes  Ref = "refs/remotes/"
)

// StashRef is the ref whose reflog is the list of stashes.
const StashRef Ref = "refs/stash"

// MarshalText lets a name that is not UTF-8 survive JSON.
func (r Ref) MarshalText() ([]byte, error) { return text.Raw(r).MarshalText() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Ref) UnmarshalText(data []byte) error { return (*text.Raw)(r).UnmarshalText(data) }

// BranchRef is the ref of the branch name.
func BranchRef(name string) Ref { return Ref("refs/heads/" + name) }

// Short drops the prefix that people leave out.
func (r Ref) Short() string {
	for _, prefix := range []string{"refs/heads/", "refs/remotes/", "refs/tags/"} {
		if name, ok := strings.CutPrefix(string(r), prefix); ok {
			return name
		}
	}
	return string(r)
}

// Plausible reports whether r is a full ref name with no character that is special in a refspec.
func (r Ref) Plausible() bool {
	return r.Under("refs/") && !strings.ContainsFunc(string(r), func(c rune) bool { return c <= ' ' || strings.ContainsRune(`:*?[\~^`, c) })
}

// Under reports whether r lies in the namespace prefix, which ends in a slash.
func (r Ref) Under(prefix Ref) bool { return strings.HasPrefix(string(r), string(prefix)) }

// Mode is the mode of a tree entry. The empty Mode is no entry.
type Mode string

// The modes that git records.
const (
	ModeFile       Mode = "100644"
	ModeExecutable Mode = "100755"
	ModeSymlink    Mode = "120000"
	ModeGitlink    Mode = "160000"
	ModeTree       Mode = "040000"
)

// Object is what a tree or the index holds at a path. The zero Object is nothing.
type Object struct {
	Mode Mode `json:"mode,omitempty"`
	OID  OID  `json:"oid,omitempty"`
}

func object(mode, name string) Object {
	if mode == "000000" {
		return Object{}
	}
	return Object{Mode: Mode(mode), OID: printedOID(name)}
}

// Commit is a commit and its subject line.
type Commit struct {
	OID     OID    `json:"sha"`
	Subject string `json:"subject"`
}
