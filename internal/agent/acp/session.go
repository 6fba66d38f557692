package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay-run/belay/internal/agent"
)

// session is the requests of one turn.
type session struct {
	config agent.Config
	link   *link
	client *client
	id     sdk.SessionId
	reply  agent.Reply
}

// opened is the answer to session/new, load or resume. Models is how agents
// offered a choice before ConfigOptions, and is no longer in the SDK.
type opened struct {
	ID            sdk.SessionId `json:"sessionId"`
	ConfigOptions []sdk.SessionConfigOption
	Models        *struct {
		Current string `json:"currentModelId"`
	}
}

func (s *session) open(ctx context.Context) error {
	turn := s.client.turn
	dir, err := filepath.Abs(turn.Dir)
	if err != nil {
		return err
	}
	hello, err := ask[sdk.InitializeResponse](ctx, s.link, sdk.AgentMethodInitialize, sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber})
	if err != nil {
		return err
	}
	if hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		return &failure{Kind: agent.BadSetup, Message: fmt.Sprintf("it speaks version %d of the protocol, and belay version %d", hello.ProtocolVersion, sdk.ProtocolVersionNumber)}
	}
	var resume string
	if can := hello.AgentCapabilities; can.SessionCapabilities.Resume != nil {
		resume = sdk.AgentMethodSessionResume
	} else if can.LoadSession {
		resume = sdk.AgentMethodSessionLoad
	}
	var state opened
	switch s.id = sdk.SessionId(turn.Resume.ID); {
	case s.id == "":
		state, err = ask[opened](ctx, s.link, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: dir, McpServers: []sdk.McpServer{}})
		s.id = state.ID
	case resume == "":
		err = &failure{Kind: agent.Forgotten, Message: "it cannot resume a session"}
	default:
		state, err = ask[opened](ctx, s.link, resume, sdk.LoadSessionRequest{SessionId: s.id, Cwd: dir, McpServers: []sdk.McpServer{}})
		// Agents have no common word for an unknown session, and a new one meets any other fault again.
		err = refusedAs(agent.Forgotten, "resume the session", err)
	}
	if err != nil {
		return err
	}
	if resume != "" {
		s.reply.Conversation.ID = string(s.id)
		turn.Began(string(s.id))
	}
	return s.choose(ctx, state)
}

// choose sets the model and the effort.
func (s *session) choose(ctx context.Context, state opened) (err error) {
	model, option := s.config.Model, find(state.ConfigOptions, sdk.SessionConfigOptionCategoryModel)
	if option != nil {
		s.reply.Model = string(option.CurrentValue)
	} else if state.Models != nil {
		s.reply.Model = state.Models.Current
	}
	switch {
	case model == "" || model == s.reply.Model:
	case option != nil:
		state, err = s.set(ctx, option.Id, model)
	case state.Models != nil:
		_, err = ask[json.RawMessage](ctx, s.link, "session/set_model", map[string]string{"sessionId": string(s.id), "modelId": model})
	default:
		err = &failure{Kind: agent.BadSetup, Message: `it offers no choice of model; name the model in its command, and run: belay config set model ""`}
	}
	if err != nil {
		return refusedAs(agent.BadSetup, "choose the model "+model, err)
	}
	s.reply.Model = cmp.Or(model, s.reply.Model)
	if option = find(state.ConfigOptions, sdk.SessionConfigOptionCategoryThoughtLevel); s.config.Effort != "" && option != nil {
		_, err = s.set(ctx, option.Id, s.config.Effort)
	} else if s.config.Effort != "" {
		s.client.turn.Say("the agent offers no choice of effort")
	}
	return refusedAs(agent.BadSetup, "choose the effort "+s.config.Effort, err)
}

func find(options []sdk.SessionConfigOption, category sdk.SessionConfigOptionCategory) *sdk.SessionConfigOptionSelect {
	for _, option := range options {
		if choice := option.Select; choice != nil && choice.Category != nil && *choice.Category == category {
			return choice
		}
	}
	return nil
}

func (s *session) set(ctx context.Context, option sdk.SessionConfigId, value string) (opened, error) {
	return ask[opened](ctx, s.link, sdk.AgentMethodSessionSetConfigOption, sdk.SetSessionConfigOptionRequest{
		ValueId: &sdk.SetSessionConfigOptionValueId{SessionId: s.id, ConfigId: option, Value: sdk.SessionConfigValueId(value)},
	})
}

func (s *session) prompt(ctx context.Context) error {
	s.client.listen(s.id)
	response, err := ask[sdk.PromptResponse](ctx, s.link, sdk.AgentMethodSessionPrompt,
		sdk.PromptRequest{SessionId: s.id, Prompt: []sdk.ContentBlock{sdk.TextBlock(s.client.turn.Prompt)}})
	message, cost := s.client.answer()
	s.count(response.Usage, cost)
	if err == nil && response.StopReason != sdk.StopReasonEndTurn {
		return &failure{Kind: agent.Crash, Message: fmt.Sprintf("the turn was cut off (%s)", response.StopReason)}
	}
	if err == nil {
		s.reply.Message = strings.TrimSpace(message)
	}
	return err
}

// count takes the tokens as the turn's and the cost as the session's, as agents send them.
func (s *session) count(tokens *sdk.Usage, cost *float64) {
	used := agent.Usage{USD: cost}.Since(agent.Usage{USD: s.reply.Conversation.Total.USD})
	if cost == nil {
		used.USD = nil
	}
	if tokens != nil {
		used = used.Plus(agent.Usage{OutputTokens: tokens.OutputTokens}).Plus(agent.Usage{OutputTokens: *cmp.Or(tokens.ThoughtTokens, new(int64))})
		// Some count the cache within the input, and some beside it.
		input := max(tokens.InputTokens, max(tokens.TotalTokens, 0)-used.OutputTokens)
		used = used.Plus(agent.Usage{InputTokens: input, CachedTokens: *cmp.Or(tokens.CachedReadTokens, new(int64))})
	}
	if s.reply.Usage = used; s.reply.Conversation.ID != "" {
		s.reply.Conversation.Total = s.reply.Conversation.Total.Plus(used)
	}
}
