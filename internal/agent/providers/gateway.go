package providers

import (
	"net/http"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
)

// Gateway says how config's agent reaches its provider from a sandbox. env is the
// coordinator's environment. A login that cannot be proxied is an error that names the fix.
func Gateway(config agent.Config, env proc.Env) (agent.Gateway, error) {
	kind, err := Find(config.Provider)
	if err != nil {
		return agent.Gateway{}, err
	}
	if kind.gateway == nil {
		return agent.Gateway{}, fault.Usage.Errorf("%s cannot work on a task; use one of %s", kind.Name, strings.Join(Coders(), ", "))
	}
	return kind.gateway(config, env)
}

// noGateway serves an agent whose provider belay does not know.
func noGateway(config agent.Config, _ proc.Env) (agent.Gateway, error) {
	return agent.Gateway{
		Credentials: agent.Fixed(http.Header{}),
		Inside:      func(string) agent.Inside { return agent.Inside{Config: config.Portable()} },
	}, nil
}
