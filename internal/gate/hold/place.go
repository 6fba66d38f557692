package hold

import (
	"net/netip"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/git"
)

// loopback stands for every spelling of this machine's own address.
const loopback = "localhost"

// place is a repository's address, the same however its URL is spelt. Scheme,
// port and user are left out: where two may be one repository, they count as one.
type place struct {
	// Host is "" for a directory.
	Host string `json:"host"`
	Path string `json:"path"`
}

// localPath returns the directory that a URL names, as seen from dir.
func localPath(address git.URL, dir string) (at string, ok bool) {
	at = string(address)
	if u, err := url.Parse(at); err == nil && strings.HasPrefix(at, "file://") {
		return u.Path, true
	}
	if before, _, found := strings.Cut(at, ":"); found && !strings.Contains(before, "/") {
		return "", false
	}
	if !filepath.IsAbs(at) && !strings.HasPrefix(at, "~") {
		at = filepath.Join(dir, at)
	}
	return at, true
}

func locate(address git.URL, dir string) place {
	var p place
	if at, ok := localPath(address, dir); ok {
		// git tries the name with .git too.
		p.Path = resolved(at)
		if p.Path == at {
			p.Path = resolved(strings.TrimSuffix(at, ".git") + ".git")
		}
	} else {
		p.Host, p.Path = address.Split()
	}
	p.Path = path.Clean("/" + strings.TrimSuffix(path.Clean("/"+p.Path), ".git"))
	if p.Host != "" {
		p.Host, p.Path = strings.ToLower(p.Host), strings.ToLower(p.Path)
	}
	if ip, err := netip.ParseAddr(p.Host); err == nil && ip.IsLoopback() {
		p.Host = loopback
	}
	return p
}

// resolved follows the symbolic links in as much of a path as exists.
func resolved(at string) string {
	if target, err := filepath.EvalSymlinks(at); err == nil {
		return target
	}
	if dir := filepath.Dir(at); dir != at {
		return filepath.Join(resolved(dir), filepath.Base(at))
	}
	return at
}

func (p place) under(dir string) bool { return p.Host == "" && within(p.Path, resolved(dir)) }

func within(at, dir string) bool {
	rel, err := filepath.Rel(dir, at)
	return err == nil && filepath.IsLocal(rel)
}
