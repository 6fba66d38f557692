package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
)

// Code takes about three bytes a token. The context that is asked for allows
// for two, and leaves room for the answer.
const (
	usualBytes, leastBytes = 3, 2
	answerTokens           = 16 << 10
	// leastAnswer is the room without which a prompt counts as too long.
	leastAnswer = 2048
	// leastContext is what Ollama's manual asks for an agent. Each change of size reloads the model, so it grows in steps.
	leastContext, contextStep = 64 << 10, 16 << 10
)

// Ollama is a model behind Ollama's native chat API. Unlike its OpenAI-style API, this one
// accepts a context size. The default size is small, and Ollama drops whatever exceeds it.
type Ollama struct{ Config agent.Config }

type ollamaRequest struct {
	*chatRequest
	Stream   bool `json:"stream"`
	Truncate bool `json:"truncate"`
	Shift    bool `json:"shift"`
	Options  struct {
		Context int64 `json:"num_ctx"`
	} `json:"options"`
}

type ollamaResponse struct {
	Message json.RawMessage
	Stop    string `json:"done_reason"`
	Input   int64  `json:"prompt_eval_count"`
	Output  int64  `json:"eval_count"`
}

func (r ollamaResponse) answer() (answer, error) {
	return chatAnswer[json.RawMessage](r.Message, r.Stop, agent.Usage{InputTokens: r.Input, OutputTokens: r.Output})
}

type ollamaModel struct {
	Capabilities []string
	Info         map[string]json.RawMessage `json:"model_info"`
	// context is the most tokens that the model can take.
	context int64
}

var ollamaAccess = access{"OLLAMA_API_KEY", "OLLAMA_HOST"}

func (a Ollama) endpoint(env proc.Env) (base string, header http.Header) {
	base = strings.TrimSuffix(cmp.Or(ollamaAccess.server(a.Config, env), "127.0.0.1"), "/")
	if !strings.Contains(base, "://") {
		if _, _, err := net.SplitHostPort(base); err != nil {
			base += ":11434"
		}
		base = "http://" + base
	}
	return base, bearer(ollamaAccess.key(a.Config, env))
}

// OllamaPayer names the key that a turn with env would use.
func OllamaPayer(config agent.Config, env proc.Env) agent.Payer {
	return ollamaAccess.payer(config, env)
}

// OllamaGateway finds the server and key that a turn with env would use, for a sandbox's proxy.
func OllamaGateway(config agent.Config, env proc.Env) (agent.Gateway, error) {
	base, header := Ollama{config}.endpoint(env)
	return ollamaAccess.gateway(config, base, "", header, "POST /api/chat", "POST /api/show")
}

func (a Ollama) show(ctx context.Context, env proc.Env, needsTools bool) (ollamaModel, error) {
	choose := "belay config set model MODEL"
	if a.Config.Reviews {
		choose = "belay review gate --model MODEL"
	}
	unfit := func(why string) error { return &refusal{Kind: agent.BadSetup, Message: why + " with: " + choose} }
	if a.Config.Model == "" {
		return ollamaModel{}, unfit("ollama has no default model; name one")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	base, header := a.endpoint(env)
	model, err := post[ollamaModel](ctx, base+"/api/show", header, map[string]string{"model": a.Config.Model})
	if err != nil {
		return model, fmt.Errorf("ollama cannot show %s (%w); start it, and run: ollama pull %[1]s", a.Config.Model, err)
	}
	architecture := strings.Trim(string(model.Info["general.architecture"]), `"`)
	if err := json.Unmarshal(model.Info[architecture+".context_length"], &model.context); err != nil {
		return model, unfit("ollama does not say how much " + a.Config.Model + " can read; choose another model")
	}
	if needsTools && !model.callsTools() {
		return model, unfit(a.Config.Model + " cannot call tools, so it cannot code; choose another model")
	}
	return model, nil
}

func (m ollamaModel) callsTools() bool { return slices.Contains(m.Capabilities, "tools") }

// Check asks the server whether it has the model.
func (a Ollama) Check(ctx context.Context) (string, error) {
	model, err := a.show(ctx, proc.Environ(), !a.Config.Reviews)
	return fmt.Sprintf("%s reads %d tokens", a.Config.Model, model.context), err
}

// Turn implements agent.Agent.
func (a Ollama) Turn(ctx context.Context, turn agent.Turn) (agent.Reply, error) {
	shown, showErr := a.show(ctx, turn.Env, isCoding(turn))
	base, header := a.endpoint(turn.Env)
	why := fmt.Sprintf("the prompt does not fit the %d tokens that %s was given; choose a model with a larger context", shown.context, a.Config.Model)
	unfit := &refusal{Kind: agent.BadSetup, Message: why}
	if a.Config.Reviews && !turn.NoTools {
		unfit.Message = strings.Replace(unfit.Message, "prompt", "review", 1) + ", or run: belay config set review.part_size 20KB"
	}
	ask := func(ctx context.Context, said history, tools []agent.Tool) (answer, error) {
		size := int64(said.size())
		if showErr != nil || size/usualBytes+leastAnswer > shown.context {
			return answer{}, cmp.Or(showErr, error(unfit))
		}
		if !shown.callsTools() {
			tools = nil
		}
		chat, err := newChat[json.RawMessage](a.Config.Model, said, tools)
		if err != nil {
			return answer{}, err
		}
		request := ollamaRequest{chatRequest: chat}
		given := min(max((size/leastBytes+answerTokens+contextStep)/contextStep*contextStep, leastContext), shown.context)
		request.Options.Context = given
		response, err := post[ollamaResponse](ctx, base+"/api/chat", header, request)
		switch {
		case err != nil:
			return answer{}, err
		case response.Input+response.Output < given:
		case response.Input+leastAnswer > given:
			// A server too old to know truncate fills the context instead.
			return answer{usage: agent.Usage{InputTokens: response.Input, OutputTokens: response.Output}}, unfit
		default:
			response.Stop = "length"
		}
		return response.answer()
	}
	room := usualRoom
	if showErr == nil {
		room = min(room, int(shown.context*leastBytes))
	}
	return model{a.Config.Model, ollamaAccess.keyVariable, a.Config.APIKey, room, ask}.takeTurn(ctx, turn)
}
