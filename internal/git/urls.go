package git

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// URL is the address of a remote repository. It may hold a password.
type URL string

// Shown returns the URL without its user name and password, either of which may be a token.
func (u URL) Shown() string { return credentials().ReplaceAllString(string(u), "://") }

var credentials = text.Pattern(`://[^/]*@`)

// withoutCredentials removes user names and passwords from the URLs in git's error message.
func withoutCredentials(err error) error {
	if failure, ok := errors.AsType[*Error](err); ok {
		failure.Stderr = URL(failure.Stderr).Shown()
	}
	return err
}

// rewrite applies the longest of the url.*.<variable> prefixes that matches.
func (c Config) rewrite(url, variable string) (rewritten URL, ok bool) {
	rewritten, longest := URL(url), -1
	for _, setting := range c {
		base, isURL := strings.CutPrefix(setting.Key, "url.")
		base, isRule := strings.CutSuffix(base, "."+variable)
		if rest, matches := strings.CutPrefix(url, setting.Value); isURL && isRule && matches && len(setting.Value) > longest {
			rewritten, longest = URL(base+rest), len(setting.Value)
		}
	}
	return rewritten, longest >= 0
}

// FetchURL is where a fetch from url goes.
func (c Config) FetchURL(url string) URL {
	rewritten, _ := c.rewrite(url, "insteadof")
	return rewritten
}

// PushURL is where a push to url goes, whether url was given directly or is one of remote's.
func (c Config) PushURL(remote, url string) URL {
	if rewritten, ok := c.rewrite(url, "pushinsteadof"); ok && !slices.Contains(c.All("remote."+remote+".pushurl"), url) {
		return rewritten
	}
	return c.FetchURL(url)
}

// PushURLs are the places that a push to remote goes to.
func (c Config) PushURLs(remote string) (urls []URL) {
	configured := c.All("remote." + remote + ".pushurl")
	if configured == nil {
		configured = c.All("remote." + remote + ".url")
	}
	for _, url := range configured {
		urls = append(urls, c.PushURL(remote, url))
	}
	return urls
}

// URLs lists every URL that remote is pushed to or fetched from.
func (c Config) URLs(remote string) []URL {
	urls := c.PushURLs(remote)
	for _, url := range c.All("remote." + remote + ".url") {
		urls = append(urls, c.FetchURL(url))
	}
	return urls
}

// Tracking returns the remote-tracking ref for ref of remote, or "".
func (c Config) Tracking(remote string, ref Ref) Ref { return c.mapRef(remote, ref, false) }

// Tracked returns the ref on remote that a remote-tracking ref follows, or "".
func (c Config) Tracked(remote string, tracking Ref) Ref { return c.mapRef(remote, tracking, true) }

func (c Config) mapRef(remote string, ref Ref, backwards bool) Ref {
	for _, spec := range c.All("remote." + remote + ".fetch") {
		from, to, _ := strings.Cut(strings.TrimPrefix(spec, "+"), ":")
		// A mirror fetches into local branches, which are not remote-tracking refs.
		if !strings.HasPrefix(to, "refs/remotes/") {
			continue
		}
		if backwards {
			from, to = to, from
		}
		if mapped, ok := expand(from, to, ref); ok {
			return mapped
		}
	}
	return ""
}

// expand applies the refspec from:to, which may have a star on each side, to ref.
func expand(from, to string, ref Ref) (mapped Ref, ok bool) {
	before, after, pattern := strings.Cut(from, "*")
	middle, starts := strings.CutPrefix(string(ref), before)
	middle, ends := strings.CutSuffix(middle, after)
	return Ref(strings.Replace(to, "*", middle, 1)), starts && ends && (pattern || middle == "")
}

// exactly returns the settings that keep git from applying insteadOf rules to u a second time.
func (u URL) exactly() Config {
	return Config{{"url." + string(u) + ".insteadOf", string(u)}, {"url." + string(u) + ".pushInsteadOf", string(u)}}
}

// Split returns the host and the path of a URL, or of an address such as git@host:path.
func (u URL) Split() (host, path string) {
	if parsed, err := url.Parse(string(u)); err == nil && parsed.Host != "" {
		return parsed.Hostname(), parsed.Path
	}
	host, path, found := strings.Cut(string(u), ":")
	if !found || strings.Contains(host, "/") || host == "file" {
		return "", string(u)
	}
	return host[strings.LastIndexByte(host, '@')+1:], path
}
