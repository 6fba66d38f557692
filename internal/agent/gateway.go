package agent

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"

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
	// Routes are the only requests that get the key, which would otherwise open the account's files and batches too.
	Routes []Route
	// Credentials are the headers that the proxy sets on a request, after deleting Authorization
	// and X-Api-Key. Call it for each request: a login may have been renewed meanwhile.
	Credentials func() (http.Header, error)
	// Inside returns the agent's set-up in a sandbox, where the proxy serves "<Upstream>/x" at "<baseURL>/x".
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

// Portable returns c without the base URL and the key, which belong to this machine.
func (c Config) Portable() Config {
	c.BaseURL, c.APIKey = "", ""
	return c
}

// Fixed returns a Gateway.Credentials function for headers that never change.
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

// Route is a regular expression for all of "METHOD PATH". The path is what the agent
// adds to its base URL, so a prefix in that URL makes no difference.
type Route string

// MessagesRoutes returns the inference routes of Anthropic's API, under the path prefix version.
func MessagesRoutes(version string) []Route {
	return []Route{Route("POST " + version + "/messages(/count_tokens)?"), Route("GET " + version + "/models")}
}

// OpenAIRoutes returns the inference routes of OpenAI's API, whose base URL includes the version.
func OpenAIRoutes() []Route {
	return []Route{`POST /responses(/[\w-]+)*`, "POST /chat/completions", "GET /models"}
}

// Serves reports whether a request may have the key. The path must be clean.
func (g Gateway) Serves(method, path string) bool {
	return slices.ContainsFunc(g.Routes, func(route Route) bool {
		return regexp.MustCompile("^(?:" + string(route) + ")$").MatchString(method + " " + path)
	})
}
