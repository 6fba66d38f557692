package providers

import (
	"net/http"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
)

// Gateway says how config's agent reaches its provider from a sandbox. env is the
// coordinator's environment. A login that cannot be proxied is an error that names the fix.
func Gateway(config agent.Config, env proc.Env) (agent.Gateway, error) {
	kind, err := Find(config.Provider)
	if err != nil {
		return agent.Gateway{}, err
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
