package api

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
)

// access is where a provider's key and server are named, besides belay's settings.
type access struct{ keyVariable, urlVariable string }

func (a access) key(c agent.Config, env proc.Env) string {
	return cmp.Or(env.Get(a.keyVariable), c.APIKey)
}

func (a access) server(c agent.Config, env proc.Env) string {
	return cmp.Or(c.BaseURL, env.Get(a.urlVariable))
}

func bearer(key string) http.Header {
	if key == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + key}}
}

// check passes without a key only for another server, which may need none.
func (a access) check(c agent.Config, env proc.Env) (string, error) {
	switch {
	case a.key(c, env) != "":
		return "has a key", nil
	case a.server(c, env) != "":
		return "has no key for its server", nil
	}
	return "", fmt.Errorf("%s has no key; set %s or run: belay config set %[1]s.api_key KEY", c.Provider, a.keyVariable)
}

// gateway has a sandbox's loop ask the proxy, at path below its address.
func (a access) gateway(c agent.Config, base, path string, credentials http.Header, routes ...agent.Route) (agent.Gateway, error) {
	upstream, err := agent.ParseUpstream(base, fmt.Sprintf("%s.base_url or %s", c.Provider, a.urlVariable))
	return agent.Gateway{Upstream: upstream, Routes: routes, Credentials: agent.Fixed(credentials), Inside: func(baseURL string) agent.Inside {
		inside := c.Portable()
		inside.BaseURL = baseURL + path
		return agent.Inside{Config: inside, Env: []string{a.keyVariable + "=" + agent.Placeholder}}
	}}, err
}
