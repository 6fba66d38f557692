package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

// OpenAI is a model behind the Responses API, or behind Chat Completions, which many other servers speak.
type OpenAI struct{ Config agent.Config }

type chatResponse struct {
	Choices []struct {
		Message json.RawMessage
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
	used := agent.Usage{InputTokens: r.Usage.Input, CachedTokens: r.Usage.Details.Cached, OutputTokens: r.Usage.Output}
	return chatAnswer[string](r.Choices[0].Message, r.Choices[0].Stop, used)
}

var openAIAccess = access{"OPENAI_API_KEY", "OPENAI_BASE_URL"}

const (
	openAIURL = "https://api.openai.com/v1"
	// The paths of the two APIs.
	completions, responses = "/chat/completions", "/responses"
)

// needsResponses matches the models that call no tool over Chat Completions.
var needsResponses = text.Pattern(`^gpt-(5\.([6-9]|\d\d)|[6-9])`)

// Check looks for a key.
func (a OpenAI) Check(context.Context) (string, error) {
	return openAIAccess.check(a.Config, proc.Environ())
}

// endpoint returns the base URL, the path of the API and the headers. The user may have given a bare host, a base URL or the full address.
func (a OpenAI) endpoint(env proc.Env) (base, path string, header http.Header) {
	base, header = strings.TrimSuffix(cmp.Or(openAIAccess.server(a.Config, env), openAIURL), "/"), bearer(openAIAccess.key(a.Config, env))
	if strings.Count(base, "/") == 2 {
		base += "/v1"
	}
	for _, path := range []string{completions, responses} {
		if base, chosen := strings.CutSuffix(base, path); chosen {
			return base, path, header
		}
	}
	if base == openAIURL || needsResponses().MatchString(a.Config.Model) {
		return base, responses, header
	}
	return base, completions, header
}

// OpenAIPayer names the key that a turn with env would use.
func OpenAIPayer(config agent.Config, env proc.Env) agent.Payer {
	return openAIAccess.payer(config, env)
}

// OpenAIGateway finds the server and key that a turn with env would use, for a sandbox's proxy.
func OpenAIGateway(config agent.Config, env proc.Env) (agent.Gateway, error) {
	if _, err := openAIAccess.check(config, env); err != nil {
		return agent.Gateway{}, fault.Usage.Errorf("%w", err)
	}
	base, path, header := OpenAI{config}.endpoint(env)
	return openAIAccess.gateway(config, base, path, header, agent.Route("POST "+path))
}

// Turn implements agent.Agent.
func (a OpenAI) Turn(ctx context.Context, turn agent.Turn) (agent.Reply, error) {
	base, path, header := a.endpoint(turn.Env)
	ask := func(ctx context.Context, said history, tools []agent.Tool) (answer, error) {
		if path == responses {
			return askResponses(ctx, base+path, header, a.Config.Model, said, tools)
		}
		request, err := newChat[string](a.Config.Model, said, tools)
		if err != nil {
			return answer{}, err
		}
		response, err := post[chatResponse](ctx, base+path, header, request)
		if err != nil && strings.Contains(err.Error(), "/v1"+responses) {
			return answer{}, &refusal{Kind: agent.BadSetup, Message: fmt.Sprintf("%v; to use that API, end openai.base_url in %s", err, responses)}
		} else if err != nil {
			return answer{}, err
		}
		return response.answer()
	}
	return model{a.Config.Model, openAIAccess.keyVariable, a.Config.APIKey, usualRoom, ask}.takeTurn(ctx, turn)
}
