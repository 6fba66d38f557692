package modelserver

import (
	"encoding/json"
	"net/http"
)

type ollamaChat struct {
	Model           string        `json:"model"`
	Message         ollamaMessage `json:"message"`
	Done            bool          `json:"done"`
	DoneReason      string        `json:"done_reason"`
	PromptEvalCount int           `json:"prompt_eval_count"`
	EvalCount       int           `json:"eval_count"`
}

type ollamaMessage struct {
	Role      string       `json:"role"`
	Content   string       `json:"content"`
	ToolCalls []ollamaCall `json:"tool_calls,omitempty"`
}

type ollamaCall struct {
	ID       string         `json:"id"`
	Function ollamaFunction `json:"function"`
}

// Ollama sends arguments as an object, where OpenAI sends a string.
type ollamaFunction struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

type ollamaShow struct {
	Capabilities []string        `json:"capabilities"`
	ModelInfo    ollamaModelInfo `json:"model_info"`
}

// The context length's key begins with the model's architecture.
type ollamaModelInfo struct {
	Architecture  string `json:"general.architecture"`
	ContextLength int    `json:"scripted.context_length"`
}

func writeOllamaChat(w http.ResponseWriter, r reply) error {
	m := ollamaMessage{Role: "assistant", Content: r.text}
	if r.tool != "" {
		m.ToolCalls = []ollamaCall{{ID: "call_" + r.id, Function: ollamaFunction{Name: r.tool, Arguments: r.input}}}
	}
	stop := "stop"
	if r.ranOut {
		stop = "length"
	}
	return writeJSON(w, ollamaChat{
		Model: r.model, Message: m, Done: true, DoneReason: stop,
		PromptEvalCount: r.usage.InputTokens, EvalCount: r.usage.OutputTokens,
	}, r.cut)
}

// SetContextLength sets the number of tokens that Ollama's /api/show reports, at first 32768.
func (s *Server) SetContextLength(tokens int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.contextLength = tokens
}

func (s *Server) show(w http.ResponseWriter, _ *http.Request) error {
	s.mu.Lock()
	info := ollamaModelInfo{Architecture: "scripted", ContextLength: s.contextLength}
	s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	return writeJSON(w, ollamaShow{Capabilities: []string{"completion", "tools"}, ModelInfo: info}, false)
}
