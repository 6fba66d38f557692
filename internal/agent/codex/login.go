package codex

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

// login is what Codex has in auth.json. It leaves out the refresh token: belay never renews
// a login, since that would spend the token which the user's own CLI holds.
type login struct {
	Mode   string `json:"auth_mode"`
	Key    string `json:"OPENAI_API_KEY"`
	Tokens struct {
		Access  string `json:"access_token"`
		Account string `json:"account_id"`
	} `json:"tokens"`
}

func (l login) isChatGPT() bool {
	return l.Tokens.Access != "" && (strings.HasPrefix(l.Mode, "chatgpt") || l.Mode == "" && l.Key == "")
}

// expired reads the time in the access token, which is a JWT. The server judges one that cannot be read.
func (l login) expired() bool {
	_, rest, _ := strings.Cut(l.Tokens.Access, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	claims, _ := base64.RawURLEncoding.DecodeString(encoded)
	expiry := gjson.GetBytes(claims, "exp")
	return expiry.Exists() && time.Now().Unix() > expiry.Int()
}

// readLogin returns the login that Codex uses. A key in the environment comes first.
func readLogin(env proc.Env) (l login, err error) {
	if key := env.Get(keyVariable); key != "" {
		return login{Key: key}, nil
	}
	if err := readFile(userFile(env, "auth.json"), json.Unmarshal, &l); err != nil {
		return l, fmt.Errorf("read codex's login (%w); %s", err, giveKey)
	}
	return l, nil
}

// loginHeader is the login as a request carries it.
func loginHeader(env proc.Env) (http.Header, error) {
	l, err := readLogin(env)
	switch {
	case err != nil:
		return nil, err
	case l.isChatGPT() && l.expired():
		return nil, fault.Usage.Errorf("codex's login has expired, and a sandbox cannot renew it; run: codex login")
	case l.isChatGPT():
		return http.Header{"Authorization": {"Bearer " + l.Tokens.Access}, "Chatgpt-Account-Id": {l.Tokens.Account}}, nil
	case l.Key == "" || l.Mode != "" && l.Mode != "apikey":
		return nil, fault.Usage.Errorf("codex has no login that a sandbox can use (one in the system's keyring is out of reach); " +
			`put cli_auth_credentials_store = "file" in its config.toml and run codex login, or ` + giveKey)
	}
	return http.Header{"Authorization": {"Bearer " + l.Key}}, nil
}

// Payer goes by the same order as the CLI. A file that cannot be read names no payer, and stops the CLI itself.
func Payer(config agent.Config, env proc.Env) agent.Payer {
	user, _ := readUserConfig(env)
	stored, _ := readLogin(env.Without(keyVariable))
	var subscription string
	if stored.isChatGPT() {
		subscription = "your ChatGPT subscription"
	}
	switch {
	case config.BaseURL != "":
		return agent.Payer{Name: "your account at codex.base_url"}
	case user.Provider != "" && user.Provider != "openai":
		return agent.Payer{Name: "your account at Codex's provider " + text.Line(user.Provider, 60)}
	case env.Get(keyVariable) != "":
		return agent.ByKey(keyVariable, subscription)
	case config.APIKey != "":
		return agent.Payer{Name: "the API key in codex.api_key"}
	case subscription == "" && stored.Key != "":
		return agent.Payer{Name: "the API key of codex login"}
	}
	return agent.Payer{Name: subscription}
}
