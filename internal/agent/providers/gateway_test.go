package providers_test

import (
	"fmt"
	"io"
	"maps"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/testkit/modelserver"
	"github.com/belay-run/belay/internal/testkit/tools"
)

type (
	files   = map[string]string
	headers = map[string]string
)

// user is a made-up machine. In its texts $URL is the model server, and every credential has "secret" in it.
type user struct {
	config agent.Config
	env    proc.Env
	files  files
}

func (u user) gateway(t *testing.T, provider agent.Provider, url string) (agent.Gateway, error) {
	t.Helper()
	home := t.TempDir()
	expand := strings.NewReplacer("$URL", url, "$HOME", home).Replace
	for name, content := range u.files {
		write(t, home, files{name: expand(content)})
	}
	env := proc.Env{"HOME=" + home}
	for _, entry := range u.env {
		env = env.With(expand(entry))
	}
	u.config.Provider, u.config.BaseURL = provider, expand(u.config.BaseURL)
	return providers.Gateway(u.config, env)
}

func write(t *testing.T, home string, contents files) {
	t.Helper()
	for name, content := range contents {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// pinned puts the pinned CLIs on PATH.
func pinned(t *testing.T) {
	t.Helper()
	tools.Require(t, tools.Claude)
	env, err := tools.AgentEnv(filepath.Join(t.TempDir(), "home"), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", proc.Env(env).Get("PATH"))
}

func emptyHome(t *testing.T) proc.Env {
	return proc.Env{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir()}
}

// proxied takes a turn with nothing but what goes inside, and returns what reached the provider.
func (u user) proxied(t *testing.T, provider agent.Provider) modelserver.Request {
	t.Helper()
	server := modelserver.Start([]modelserver.Step{{Text: "Hello."}})
	defer server.Close()
	gateway, err := u.gateway(t, provider, server.URL)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.HasPrefix(gateway.Upstream.String(), server.URL) {
		t.Fatalf("the upstream is %s, want %s", gateway.Upstream, server.URL)
	}
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		header, err := gateway.Credentials()
		if err != nil {
			t.Error(err)
		}
		r.SetURL(gateway.Upstream)
		r.Out.Header.Del("Authorization")
		r.Out.Header.Del("X-Api-Key")
		maps.Copy(r.Out.Header, header)
	}})
	defer proxy.Close()
	inside := gateway.Inside(proxy.URL)
	if all := fmt.Sprintf("%+v", inside); strings.Contains(all, "secret") || strings.Contains(all, server.URL) {
		t.Errorf("the sandbox is given too much: %s", all)
	}
	env := emptyHome(t).With(inside.Env...)
	write(t, env.Get("HOME"), inside.Files)
	coder, err := providers.New(inside.Config)
	if err != nil {
		t.Fatal(err)
	}
	reply, err := coder.Turn(t.Context(), agent.Turn{
		Dir: t.TempDir(), Env: env, Prompt: "Greet.", Grace: 5 * time.Second, Log: io.Discard, Activity: func(string) {}, Began: func(string) {},
	})
	if err != nil || reply.Message != "Hello." {
		t.Fatalf("message %q, error %v, failure %+v", reply.Message, err, reply.Failure)
	}
	return server.Requests()[0]
}

func login(token string, lasts time.Duration) string {
	return fmt.Sprintf(`{"claudeAiOauth":{"accessToken":%q,"refreshToken":"secret-refresh","expiresAt":%d,"scopes":["user:inference"],"subscriptionType":"max"}}`,
		token, time.Now().Add(lasts).UnixMilli())
}

type proxyCase struct {
	user
	key, bearer string
	oauth       bool
	others      headers
	// body is parts of the request.
	body []string
}

func runProxied(t *testing.T, provider agent.Provider, cases map[string]proxyCase) {
	pinned(t)
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			request := c.proxied(t, provider)
			want := headers{"X-Api-Key": c.key, "Authorization": ""}
			if c.bearer != "" {
				want["Authorization"] = "Bearer " + c.bearer
			}
			maps.Copy(want, c.others)
			for name, value := range want {
				if got := request.Header.Get(name); got != value {
					t.Errorf("%s is %q, want %q", name, got, value)
				}
			}
			if betas := request.Header.Get("Anthropic-Beta"); strings.Contains(betas, "oauth-") != c.oauth {
				t.Errorf("the betas are %q; want OAuth among them: %t", betas, c.oauth)
			}
			for _, part := range c.body {
				if !strings.Contains(string(request.Body), part) {
					t.Errorf("the request to %s lacks %s", request.Model, part)
				}
			}
		})
	}
}

func TestClaudeThroughAProxy(t *testing.T) {
	const key, token, oauth = "ANTHROPIC_API_KEY=secret-key", "ANTHROPIC_AUTH_TOKEN=secret-token", "CLAUDE_CODE_OAUTH_TOKEN=secret-oauth"
	env := proc.Env{"ANTHROPIC_BASE_URL=$URL"}.With
	stored := files{".claude/.credentials.json": login("secret-login", time.Hour), ".claude.json": `{"primaryApiKey":"secret-console"}`}
	runProxied(t, agent.ClaudeCode, map[string]proxyCase{
		"configured": {
			user: user{agent.Config{BaseURL: "$URL", APIKey: "secret-own", Model: "haiku"}, proc.Env{"ANTHROPIC_MODEL=opus"}, stored},
			key:  "secret-own", body: []string{`"model":"claude-haiku`},
		},
		"key":           {user: user{agent.Config{APIKey: "secret-own"}, env(key, oauth), stored}, key: "secret-key"},
		"token":         {user: user{env: env(token, oauth), files: stored}, bearer: "secret-token"},
		"key and token": {user: user{env: env(key, token)}, key: "secret-key", bearer: "secret-token"},
		"OAuth token":   {user: user{env: env(oauth), files: stored}, bearer: "secret-oauth", oauth: true},
		// A bare OAuth token would get Sonnet.
		"subscription":  {user: user{env: env(), files: stored}, bearer: "secret-login", oauth: true, body: []string{`"model":"claude-opus`}},
		"Console login": {user: user{env: env(), files: files{".claude.json": stored[".claude.json"]}}, key: "secret-console"},
		"settings": {
			user: user{env: proc.Env{key, "CLAUDE_CONFIG_DIR=$HOME/other"}, files: files{"other/settings.json": `{"model":"sonnet","effortLevel":"low","env":{
				"ANTHROPIC_BASE_URL":"$URL","ANTHROPIC_API_KEY":"secret-set","ANTHROPIC_CUSTOM_HEADERS":"X-Team: secret-team","CLAUDE_CODE_MAX_OUTPUT_TOKENS":4321}}`}},
			key: "secret-set", others: headers{"X-Team": "secret-team"}, body: []string{`"model":"claude-sonnet`, `"effort":"low"`, `"max_tokens":4321`},
		},
	})
}

const customProvider = "model_provider = 'own'\n[model_providers.own]\nname = 'own'\nbase_url = '$URL/v1'\n"

const chatGPTLogin = `{"auth_mode":"chatgpt","tokens":{"access_token":"secret-access","refresh_token":"secret-refresh","account_id":"secret-account"}}`

func TestCodexThroughAProxy(t *testing.T) {
	const config, auth, openAI = ".codex/config.toml", ".codex/auth.json", "OPENAI_API_KEY=secret-openai"
	stored := files{config: "openai_base_url = '$URL/v1'", auth: `{"auth_mode":"apikey","OPENAI_API_KEY":"secret-stored"}`}
	runProxied(t, agent.Codex, map[string]proxyCase{
		"configured":       {user: user{agent.Config{BaseURL: "$URL/v1", APIKey: "secret-own"}, proc.Env{openAI}, stored}, bearer: "secret-own"},
		"a keyless server": {user: user{config: agent.Config{BaseURL: "$URL/v1"}, files: stored}},
		"CODEX_API_KEY":    {user: user{env: proc.Env{"CODEX_API_KEY=secret-codex", openAI}, files: stored}, bearer: "secret-codex"},
		"auth.json":        {user: user{env: proc.Env{openAI}, files: stored}, bearer: "secret-stored"},
		"ChatGPT": {
			user:   user{env: proc.Env{openAI}, files: files{config: stored[config], auth: chatGPTLogin}},
			bearer: "secret-access", others: headers{"ChatGPT-Account-ID": "secret-account"}, body: []string{`"store":false`, `"stream":true`},
		},
		"OPENAI_API_KEY": {user: user{env: proc.Env{openAI, "OPENAI_BASE_URL=$URL/v1"}}, bearer: "secret-openai"},
		"a provider's token": {
			user: user{env: proc.Env{openAI}, files: files{config: customProvider + "experimental_bearer_token = 'secret-bearer'"}}, bearer: "secret-bearer",
		},
		"a provider's variable": {
			user: user{env: proc.Env{"CODEX_HOME=$HOME/other", "OWN=secret-own", "TEAM=secret-team", "CODEX_API_KEY=secret-codex"}, files: files{
				"other/config.toml": "model = 'gpt-5.5'\nmodel_reasoning_effort = 'xhigh'\n" + customProvider +
					"env_key = 'OWN'\nrequest_max_retries = 0\nhttp_headers = {X-Org = 'secret-org'}\nenv_http_headers = {X-Team = 'TEAM'}\nquery_params = {key = 'secret-query'}",
			}},
			bearer: "secret-own", others: headers{"X-Org": "secret-org", "X-Team": "secret-team"}, body: []string{`"model":"gpt-5.5"`, `"effort":"xhigh"`},
		},
	})
}

func TestUpstreams(t *testing.T) {
	for _, c := range []struct {
		user
		provider agent.Provider
		want     string
	}{
		{user{config: agent.Config{APIKey: "secret"}}, agent.ClaudeCode, "https://api.anthropic.com"},
		{user{config: agent.Config{APIKey: "secret"}}, agent.Codex, "https://api.openai.com/v1"},
		{user{files: files{".codex/auth.json": chatGPTLogin}}, agent.Codex, "https://chatgpt.com/backend-api/codex"},
		{user{files: files{".codex/config.toml": customProvider + "query_params = {api-version = '1'}"}}, agent.Codex, "https://model.invalid/v1?api-version=1"},
	} {
		if gateway, err := c.gateway(t, c.provider, "https://model.invalid"); err != nil || gateway.Upstream.String() != c.want {
			t.Errorf("upstream %v, error %v; want %s", gateway.Upstream, err, c.want)
		}
	}
}

func TestAnAPIIsProxied(t *testing.T) {
	for provider, want := range map[agent.Provider]modelserver.API{
		agent.Anthropic: modelserver.Messages, agent.OpenAI: modelserver.ChatCompletions, agent.Ollama: modelserver.OllamaChat,
	} {
		request := user{config: agent.Config{Model: "scripted", BaseURL: "$URL", APIKey: "secret"}}.proxied(t, provider)
		if key := request.Header.Get("X-Api-Key") + strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "); key != "secret" || request.API != want {
			t.Errorf("%s asked %s with the key %q", provider, request.API, key)
		}
	}
}

func TestWhatCannotBeProxiedNamesItsFix(t *testing.T) {
	const settings, config = ".claude/settings.json", ".codex/config.toml"
	chatGPT := files{".codex/auth.json": `{"OPENAI_API_KEY":null,"tokens":{"access_token":"secret.eyJleHAiOjF9.secret"}}`} // It expired in 1970.
	for _, c := range []struct {
		user
		provider agent.Provider
		want     string
	}{
		{user{}, agent.ClaudeCode, "claude setup-token"},
		{user{env: proc.Env{"CLAUDE_CODE_USE_BEDROCK=1", "ANTHROPIC_API_KEY=secret"}}, agent.ClaudeCode, "remove CLAUDE_CODE_USE_BEDROCK"},
		{user{files: files{settings: `{"env":{"CLAUDE_CODE_USE_VERTEX":true}}`}}, agent.ClaudeCode, "remove CLAUDE_CODE_USE_VERTEX"},
		{user{files: files{settings: `{"apiKeyHelper":"echo secret"}`}}, agent.ClaudeCode, "apiKeyHelper; set ANTHROPIC_API_KEY"},
		{user{files: files{settings: `{`}}, agent.ClaudeCode, "settings.json is corrected"},
		{user{files: files{".claude/.credentials.json": login("secret", -time.Minute)}}, agent.ClaudeCode, "claude auth login"},
		{user{config: agent.Config{BaseURL: "https://me:secret@model.invalid"}}, agent.ClaudeCode, "correct claudecode.base_url"},
		{user{}, agent.Codex, "set CODEX_API_KEY"},
		{user{env: proc.Env{"OPENAI_API_KEY=secret"}, files: chatGPT}, agent.Codex, "expired, and a sandbox cannot renew it; run: codex login"},
		{user{files: files{config: customProvider + "env_key = 'OWN'"}}, agent.Codex, "set OWN"},
		{user{files: files{config: customProvider + "auth = {command = 'token'}"}}, agent.Codex, "give it base_url and env_key"},
		{user{files: files{config: "model_provider = 'amazon-bedrock'"}}, agent.Codex, "belay config set codex.base_url"},
		{user{config: agent.Config{BaseURL: "model.invalid"}}, agent.Codex, "correct codex.base_url"},
		{user{}, agent.Gemini, "set GEMINI_API_KEY"},
		{user{}, agent.Opencode, "belay config set model anthropic/MODEL"},
		{user{config: agent.Config{Model: "openai/scripted"}}, agent.Opencode, "set OPENAI_API_KEY"},
		{user{}, agent.Anthropic, "set ANTHROPIC_API_KEY"},
		{user{}, agent.OpenAI, "set OPENAI_API_KEY"},
		{user{config: agent.Config{BaseURL: "https://me:secret@model.invalid"}}, agent.Ollama, "correct ollama.base_url"},
	} {
		_, err := c.gateway(t, c.provider, "https://model.invalid")
		if fault.KindOf(err) != fault.Usage || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("error %v, want a usage error with %q and no secret", err, c.want)
		}
	}
}

func TestALoginIsReadForEachRequest(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, files{".credentials.json": login("first", time.Hour)})
	gateway, err := user{env: proc.Env{"CLAUDE_CONFIG_DIR=" + dir}}.gateway(t, agent.ClaudeCode, "")
	if err != nil {
		t.Fatal(err)
	}
	write(t, dir, files{".credentials.json": login("first", -time.Minute)})
	if _, err := gateway.Credentials(); err == nil {
		t.Error("an expired login is still used")
	}
	write(t, dir, files{".credentials.json": login("second", time.Hour)})
	if header, err := gateway.Credentials(); err != nil || header.Get("Authorization") != "Bearer second" {
		t.Errorf("header %v, error %v; want the renewed token", header, err)
	}
}

func TestACommandHasNoUpstream(t *testing.T) {
	gateway, err := user{config: agent.Config{Command: "cat", APIKey: "secret"}}.gateway(t, agent.Command, "")
	if err != nil || gateway.Upstream != nil || gateway.Program != "" {
		t.Fatalf("gateway %+v, error %v", gateway, err)
	}
	if got := gateway.Inside("").Config; got != (agent.Config{Provider: agent.Command, Command: "cat"}) {
		t.Errorf("the config inside is %+v", got)
	}
}

func TestWhoPays(t *testing.T) {
	subscribed := files{".claude/.credentials.json": login("secret", time.Hour), ".codex/auth.json": chatGPTLogin}
	for _, c := range []struct {
		user
		provider     agent.Provider
		want, unsets string
	}{
		{user{files: subscribed}, agent.ClaudeCode, "your Claude subscription", ""},
		{user{files: files{".claude.json": `{"oauthAccount":{}}`}}, agent.ClaudeCode, "your Claude subscription", ""},
		{user{env: proc.Env{"ANTHROPIC_API_KEY=secret"}}, agent.ClaudeCode, "the API key in ANTHROPIC_API_KEY", ""},
		{user{env: proc.Env{"ANTHROPIC_API_KEY=secret"}, files: subscribed}, agent.ClaudeCode, "the API key in ANTHROPIC_API_KEY", "ANTHROPIC_API_KEY"},
		{user{config: agent.Config{APIKey: "secret"}, files: subscribed}, agent.ClaudeCode, "the API key in claudecode.api_key", ""},
		{user{env: proc.Env{"CLAUDE_CODE_USE_BEDROCK=1", "ANTHROPIC_API_KEY=secret"}, files: subscribed}, agent.ClaudeCode, "your cloud account, by CLAUDE_CODE_USE_BEDROCK", ""},
		{user{env: proc.Env{"OPENAI_API_KEY=secret"}, files: subscribed}, agent.Codex, "your ChatGPT subscription", ""},
		{user{env: proc.Env{"CODEX_API_KEY=secret"}, files: subscribed}, agent.Codex, "the API key in CODEX_API_KEY", "CODEX_API_KEY"},
		{user{env: proc.Env{"OPENAI_API_KEY=secret"}}, agent.OpenAI, "the API key in OPENAI_API_KEY", ""},
		{user{}, agent.Command, "", ""},
	} {
		home := t.TempDir()
		write(t, home, c.files)
		c.config.Provider = c.provider
		got := providers.PayerOf(c.config, c.env.With("HOME="+home))
		if _, unsets, _ := strings.Cut(got.Overridden, "run: unset "); got.Name != c.want || unsets != c.unsets {
			t.Errorf("%s: got %+v, want %q and to unset %q", c.provider, got, c.want, c.unsets)
		}
	}
}
