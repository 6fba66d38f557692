package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
)

// OpenAI is a model behind the Chat Completions API, which many other servers speak too.
type OpenAI struct{ Config agent.Config }

type chatResponse struct {
	Choices []struct {
		Message chatMessage[string]
		Stop    string `json:"finish_reason"`
	}
	Usage struct {
		Input   int64 `json:"prompt_tokens"`
		Output  int64 `json:"completion_tokens"`
		Details struct {
			Cached int64 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
}

func (r chatResponse) answer() (answer, error) {
	if len(r.Choices) == 0 {
		return answer{}, errors.New("the server's answer holds no message")
	}
	choice, used := r.Choices[0], r.Usage
	return chatAnswer(choice.Message, choice.Stop, agent.Usage{InputTokens: used.Input, CachedTokens: used.Details.Cached, OutputTokens: used.Output}), nil
}

var openAIAccess = access{"OPENAI_API_KEY", "OPENAI_BASE_URL"}

const completions = "/chat/completions"

// Check looks for a key.
func (a OpenAI) Check(context.Context) (string, error) {
	return openAIAccess.check(a.Config, proc.Environ())
}

// reach takes a bare host, a base URL or the whole address.
func (a OpenAI) reach(env proc.Env) (base string, header http.Header) {
	base = strings.TrimSuffix(cmp.Or(openAIAccess.server(a.Config, env), "https://api.openai.com"), "/")
	if strings.Count(base, "/") == 2 {
		base += "/v1"
	}
	return strings.TrimSuffix(base, completions), bearer(openAIAccess.key(a.Config, env))
}

// OpenAIGateway finds the server and key that a turn with env would use, for a sandbox's proxy.
func OpenAIGateway(config agent.Config, env proc.Env) (agent.Gateway, error) {
	if _, err := openAIAccess.check(config, env); err != nil {
		return agent.Gateway{}, fault.Usage.Errorf("%w", err)
	}
	base, header := OpenAI{config}.reach(env)
	return openAIAccess.gateway(config, base, completions, header, "POST "+completions)
}

// Turn implements agent.Agent.
func (a OpenAI) Turn(ctx context.Context, turn agent.Turn) (agent.Reply, error) {
	base, header := a.reach(turn.Env)
	ask := func(ctx context.Context, said history, tools []agent.Tool) (answer, error) {
		response, err := post[chatResponse](ctx, base+completions, header, newChat[string](a.Config.Model, said, tools))
		if err != nil {
			return answer{}, err
		}
		return response.answer()
	}
	return model{a.Config.Model, openAIAccess.keyVariable, a.Config.APIKey, usualRoom, ask}.take(ctx, turn)
}
