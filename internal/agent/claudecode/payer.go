package claudecode

import (
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
)

// Payer goes by the same order as the CLI. A file that cannot be read names no payer, and stops the CLI itself.
func Payer(config agent.Config, exported proc.Env) agent.Payer {
	env, user, _ := inForce(config, exported)
	stored, _ := readJSON[storedLogin](userFile(env, loginFile))
	state, _ := readState(env)
	var subscription string
	if stored.OAuth.Token != "" || env.Get("CLAUDE_CODE_OAUTH_TOKEN") != "" || state.Account != nil && state.PrimaryAPIKey == "" {
		subscription = "your Claude subscription"
	}
	if cloud := cloudOf(env); cloud != "" {
		return agent.Payer{Name: "your cloud account, by " + cloud}
	}
	for _, variable := range []string{"ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"} {
		switch _, inSettings := user.Env[variable]; {
		case env.Get(variable) == "":
		case inSettings:
			return agent.Payer{Name: "the API key in Claude Code's settings"}
		case exported.Get(variable) == "":
			return agent.Payer{Name: "the API key in claudecode.api_key"}
		default:
			return agent.ByKey(variable, subscription)
		}
	}
	switch {
	case user.KeyHelper != "":
		return agent.Payer{Name: "the API key from apiKeyHelper"}
	case subscription == "" && state.PrimaryAPIKey != "":
		return agent.Payer{Name: "the API key of your Console login"}
	}
	return agent.Payer{Name: subscription}
}
