package agent

import (
	"net/http"
	"net/url"

	"github.com/belay-run/belay/internal/fault"
)

// Placeholder stands for every credential inside a sandbox.
const Placeholder = "belay-placeholder"

// Gateway says how a sandboxed agent reaches its provider without holding the
// key. It is built outside the sandbox.
type Gateway struct {
	// Upstream is the provider's base URL as the user has it configured, or nil for
	// the command provider. Its query, if it has one, belongs on every request.
	Upstream *url.URL
	// Routes are the requests that the agent needs. The key would open the account, its files and its batches too.
	Routes []Route
	// Credentials are the headers that the proxy sets on a request, after deleting Authorization
	// and X-Api-Key. Call it for each request: a login may have been renewed meanwhile.
	Credentials func() (http.Header, error)
	// Inside takes the loopback URL that stands for Upstream: "<baseURL>/x" is "<Upstream>/x".
	Inside func(baseURL string) Inside
	// Program is the agent's executable as it is looked up on the host, or "" if belay knows none.
	Program string
}

// Inside is what an agent is given in a sandbox. It holds no secret.
type Inside struct {
	// Config has the model and effort of the user's own agent settings, where belay's name none.
	Config Config
	// Env is NAME=value entries: placeholder credentials, the base URL, and switches that stop other traffic.
	Env []string
	// Files go into the private HOME, by relative path.
	Files map[string]string
}

// Portable is c without what belongs to the machine.
func (c Config) Portable() Config {
	c.BaseURL, c.APIKey = "", ""
	return c
}

// Fixed is the Credentials of a key that does not change.
func Fixed(header http.Header) func() (http.Header, error) {
	return func() (http.Header, error) { return header.Clone(), nil }
}

// ParseUpstream reads a base URL. Its error names the setting and not the value, which may hold a password.
func ParseUpstream(value, setting string) (*url.URL, error) {
	u, err := url.Parse(value)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fault.Usage.Errorf("a sandbox needs a base URL like https://HOST/PATH, with no user or password; correct %s", setting)
	}
	return u, nil
}
