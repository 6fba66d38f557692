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

// session sends the requests of one turn.
type session struct {
	config agent.Config
	link   *link
	client *client
	id     sdk.SessionId
	reply  agent.Reply
}

// opened is the response to session/new, load or resume. Older agents offer
// their models in Models instead of ConfigOptions, and the SDK lacks that field.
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
		why := fmt.Sprintf("it speaks version %d of the protocol, and belay version %d", hello.ProtocolVersion, sdk.ProtocolVersionNumber)
		return &failure{Kind: agent.BadSetup, Message: why}
	}
	var resume string
	if can := hello.AgentCapabilities; can.SessionCapabilities.Resume != nil {
		resume = sdk.AgentMethodSessionResume
	} else if can.LoadSession {
		resume = sdk.AgentMethodSessionLoad
	}
	var state opened
	s.id = sdk.SessionId(turn.Resume.ID)
	switch {
	case s.id == "":
		state, err = ask[opened](ctx, s.link, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: dir, McpServers: []sdk.McpServer{}})
		s.id = state.ID
	case resume == "":
		err = &failure{Kind: agent.Forgotten, Message: "it cannot resume a session"}
	default:
		state, err = ask[opened](ctx, s.link, resume, sdk.LoadSessionRequest{SessionId: s.id, Cwd: dir, McpServers: []sdk.McpServer{}})
		// Agents report an unknown session in different ways. Any other problem will come up again in a new session.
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
	model := s.config.Model
	option := find(state.ConfigOptions, sdk.SessionConfigOptionCategoryModel)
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
	if s.config.Effort == "" {
		return nil
	}
	if option = find(state.ConfigOptions, sdk.SessionConfigOptionCategoryThoughtLevel); option == nil {
		s.client.turn.Say("the agent offers no choice of effort")
		return nil
	}
	_, err = s.set(ctx, option.Id, s.config.Effort)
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
	if err != nil {
		return err
	}
	if response.StopReason != sdk.StopReasonEndTurn {
		return &failure{Kind: agent.Crash, Message: fmt.Sprintf("the turn was cut off (%s)", response.StopReason)}
	}
	s.reply.Message = strings.TrimSpace(message)
	return nil
}

// count records the turn's usage. Agents report tokens for the turn, but the cost as the session's total.
func (s *session) count(tokens *sdk.Usage, cost *float64) {
	used := agent.Usage{USD: cost}.Since(agent.Usage{USD: s.reply.Conversation.Total.USD})
	if cost == nil {
		used.USD = nil
	}
	if tokens != nil {
		used = used.Plus(agent.Usage{OutputTokens: tokens.OutputTokens}).Plus(agent.Usage{OutputTokens: *cmp.Or(tokens.ThoughtTokens, new(int64))})
		// Some agents include cached tokens in the input count, and some only in the total.
		input := max(tokens.InputTokens, max(tokens.TotalTokens, 0)-used.OutputTokens)
		used = used.Plus(agent.Usage{InputTokens: input, CachedTokens: *cmp.Or(tokens.CachedReadTokens, new(int64))})
	}
	s.reply.Usage = used
	if s.reply.Conversation.ID != "" {
		s.reply.Conversation.Total = s.reply.Conversation.Total.Plus(used)
	}
}
