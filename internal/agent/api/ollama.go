package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
)

// Code takes about three bytes a token. The context that is asked for allows
// for two, and leaves room for the answer.
const (
	usualBytes, leastBytes = 3, 2
	answerTokens           = 4096
)

// Ollama is a model behind Ollama's own chat API. Unlike its OpenAI-style one,
// that takes a context size; the default is small, and what passes it is dropped.
type Ollama struct{ Config agent.Config }

type ollamaRequest struct {
	*chatRequest[json.RawMessage]
	Stream   bool `json:"stream"`
	Truncate bool `json:"truncate"`
	Shift    bool `json:"shift"`
	Options  struct {
		Context int64 `json:"num_ctx"`
	} `json:"options"`
}

type ollamaResponse struct {
	Message chatMessage[json.RawMessage]
	Stop    string `json:"done_reason"`
	Input   int64  `json:"prompt_eval_count"`
	Output  int64  `json:"eval_count"`
}

type ollamaModel struct {
	Capabilities []string
	Info         map[string]json.RawMessage `json:"model_info"`
	// context is the most tokens that the model can take.
	context int64
}

func (a Ollama) url(path string) string {
	base := strings.TrimSuffix(cmp.Or(a.Config.BaseURL, os.Getenv("OLLAMA_HOST"), "127.0.0.1"), "/")
	if strings.Contains(base, "://") {
		return base + path
	}
	if _, _, err := net.SplitHostPort(base); err != nil {
		base += ":11434"
	}
	return "http://" + base + path
}

func (a Ollama) header() http.Header {
	if key := cmp.Or(os.Getenv("OLLAMA_API_KEY"), a.Config.APIKey); key != "" {
		return http.Header{"Authorization": {"Bearer " + key}}
	}
	return http.Header{}
}

func (a Ollama) show(ctx context.Context) (ollamaModel, error) {
	if a.Config.Model == "" {
		return ollamaModel{}, errors.New("ollama has no default model; name one with: belay review gate --model MODEL")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	model, err := post[ollamaModel](ctx, a.url("/api/show"), a.header(), map[string]string{"model": a.Config.Model})
	if err != nil {
		return model, fmt.Errorf("ollama cannot show %s (%w); start it, and run: ollama pull %[1]s", a.Config.Model, err)
	}
	architecture := strings.Trim(string(model.Info["general.architecture"]), `"`)
	if err := json.Unmarshal(model.Info[architecture+".context_length"], &model.context); err != nil {
		return model, fmt.Errorf("ollama does not say how much %s can read; choose another model with: belay review gate --model MODEL", a.Config.Model)
	}
	return model, nil
}

// Check asks the server whether it has the model.
func (a Ollama) Check(ctx context.Context) (string, error) {
	model, err := a.show(ctx)
	return fmt.Sprintf("%s reads %d tokens", a.Config.Model, model.context), err
}

// Turn implements agent.Agent.
func (a Ollama) Turn(ctx context.Context, turn agent.Turn) (agent.Reply, error) {
	model, showErr := a.show(ctx)
	if !slices.Contains(model.Capabilities, "tools") {
		turn.Tools = nil
	}
	request := ollamaRequest{chatRequest: newChat[json.RawMessage](a.Config.Model, turn)}
	tooLong := &refusal{Kind: agent.BadSetup, Message: fmt.Sprintf("the review does not fit the %d tokens that %s was given; "+
		"choose a model with a larger context, or run: belay config set review.part_size 20KB", model.context, a.Config.Model)}
	if turn.NoTools {
		tooLong.Message = fmt.Sprintf("the prompt does not fit the %d tokens that %s was given; choose a model with a larger context", model.context, a.Config.Model)
	}
	return converse(ctx, turn, request.Model, func(ctx context.Context, results []call) (answer, error) {
		request.addResults(results)
		var size int64
		for _, message := range request.Messages {
			size += int64(len(message.Content))
		}
		if showErr != nil || size/usualBytes+answerTokens/2 > model.context {
			return answer{}, cmp.Or(showErr, error(tooLong))
		}
		// Each change of size reloads the model, so it grows in steps.
		const step = 8192
		request.Options.Context = min((size/leastBytes+answerTokens+step)/step*step, model.context)
		response, err := post[ollamaResponse](ctx, a.url("/api/chat"), a.header(), request)
		usage := agent.Usage{InputTokens: response.Input, OutputTokens: response.Output}
		// A server too old to know truncate fills the context instead.
		if err == nil && response.Input+response.Output >= request.Options.Context {
			err = tooLong
		}
		return addAnswer(request.chatRequest, response.Message, response.Stop, usage), err
	})
}
