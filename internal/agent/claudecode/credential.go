package claudecode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
)

const (
	giveKey   = "set ANTHROPIC_API_KEY or run: belay config set claudecode.api_key KEY"
	giveToken = "set CLAUDE_CODE_OAUTH_TOKEN to what this prints: claude setup-token"
	loginFile = ".credentials.json"
)

// credential is a real login for the proxy, and a placeholder for the sandbox. The placeholder is
// of the same kind, since the kind decides the CLI's beta headers and its default model.
type credential struct {
	header func() (http.Header, error)
	env    proc.Env
	files  map[string]string
}

// findCredential looks for a login in the same order as the CLI.
func findCredential(env proc.Env, user settings) (credential, error) {
	if key, token := env.Get("ANTHROPIC_API_KEY"), env.Get("ANTHROPIC_AUTH_TOKEN"); key != "" || token != "" {
		return fixed(key, "ANTHROPIC_AUTH_TOKEN", token), nil
	}
	if user.KeyHelper != "" {
		return credential{}, fault.Usage.Errorf("a sandbox cannot use claude's apiKeyHelper; " + giveKey)
	}
	if token := env.Get("CLAUDE_CODE_OAUTH_TOKEN"); token != "" {
		return fixed("", "CLAUDE_CODE_OAUTH_TOKEN", token), nil
	}
	path := userFile(env, loginFile)
	stored, err := readJSON[storedLogin](path)
	if err != nil {
		return credential{}, err
	} else if stored.OAuth.Token != "" {
		return stored.OAuth.credential(path)
	}
	// Logging in to the Console leaves a key here.
	state, err := readState(env)
	if err != nil {
		return credential{}, err
	} else if state.PrimaryAPIKey != "" {
		return fixed(state.PrimaryAPIKey, "", ""), nil
	}
	return credential{}, fault.Usage.Errorf("claude has no login that a sandbox can use (one in the macOS keychain is out of reach); " +
		"set ANTHROPIC_API_KEY, or " + giveToken)
}

// state is the part of .claude.json that tells of a login. On macOS the login itself is in the keychain.
type state struct {
	PrimaryAPIKey string    `json:"primaryApiKey"`
	Account       *struct{} `json:"oauthAccount"`
}

func readState(env proc.Env) (state, error) {
	return readJSON[state](filepath.Join(cmp.Or(env.Get("CLAUDE_CONFIG_DIR"), env.Get("HOME")), ".claude.json"))
}

// fixed returns the credential for an API key, a token from the named variable, or both. The CLI sends both too.
func fixed(key, variable, token string) (c credential) {
	header := http.Header{}
	if key != "" {
		header.Set("X-Api-Key", key)
		c.env = c.env.With("ANTHROPIC_API_KEY=" + agent.Placeholder)
	}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
		c.env = c.env.With(variable + "=" + agent.Placeholder)
	}
	c.header = agent.Fixed(header)
	return c
}

type storedLogin struct {
	OAuth subscription `json:"claudeAiOauth"`
}

// subscription leaves out the refresh token. belay never renews a login: that would
// spend the token which the user's own CLI holds.
type subscription struct {
	Token     string   `json:"accessToken"`
	ExpiresAt int64    `json:"expiresAt,omitempty"`
	Scopes    []string `json:"scopes"`
	Plan      string   `json:"subscriptionType,omitempty"`
	Tier      string   `json:"rateLimitTier,omitempty"`
}

func (s subscription) credential(path string) (credential, error) {
	if _, err := s.header(); err != nil {
		return credential{}, err
	}
	fake := subscription{Token: agent.Placeholder, Scopes: []string{"user:inference"}, Plan: s.Plan, Tier: s.Tier}
	placeholder, err := json.Marshal(storedLogin{fake})
	if err != nil {
		return credential{}, fmt.Errorf("describe claude's login: %w", err)
	}
	return credential{
		files: map[string]string{".claude/" + loginFile: string(placeholder)},
		header: func() (http.Header, error) {
			stored, err := readJSON[storedLogin](path)
			if err != nil {
				return nil, err
			}
			return stored.OAuth.header()
		},
	}, nil
}

func (s subscription) header() (http.Header, error) {
	if s.Token == "" || s.ExpiresAt != 0 && time.Now().After(time.UnixMilli(s.ExpiresAt)) {
		return nil, fault.Usage.Errorf("claude's login has expired, and a sandbox cannot renew it; " +
			"run: claude auth login (for long runs, " + giveToken + ")")
	}
	return http.Header{"Authorization": {"Bearer " + s.Token}}, nil
}
