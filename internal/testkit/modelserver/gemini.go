package modelserver

import (
	"encoding/json"
	"fmt"
	"net/http"
)

type geminiResponse struct {
	Candidates []geminiCandidate `json:"candidates"`
	Usage      geminiUsage       `json:"usageMetadata"`
	Model      string            `json:"modelVersion"`
}

type geminiCandidate struct {
	Content struct {
		Role  string       `json:"role"`
		Parts []geminiPart `json:"parts"`
	} `json:"content"`
	FinishReason string `json:"finishReason"`
}

type geminiPart struct {
	Text string      `json:"text,omitempty"`
	Call *geminiCall `json:"functionCall,omitempty"`
}

type geminiCall struct {
	ID   string          `json:"id"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

type geminiUsage struct {
	Prompt     int `json:"promptTokenCount"`
	Candidates int `json:"candidatesTokenCount"`
	Total      int `json:"totalTokenCount"`
}

type geminiError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func writeGemini(w http.ResponseWriter, r reply) error {
	candidate := geminiCandidate{FinishReason: "STOP"}
	candidate.Content.Role, candidate.Content.Parts = "model", []geminiPart{{Text: r.text}}
	if r.tool != "" {
		candidate.Content.Parts[0].Call = &geminiCall{ID: "call_" + r.id, Name: r.tool, Args: r.input}
	}
	response := geminiResponse{
		Candidates: []geminiCandidate{candidate}, Model: r.model,
		Usage: geminiUsage{r.usage.InputTokens, r.usage.OutputTokens, r.usage.InputTokens + r.usage.OutputTokens},
	}
	if !r.stream {
		return writeJSON(w, response, r.cut)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if _, err := fmt.Fprint(w, "data: "); err != nil {
		return err
	}
	if err := writeJSON(w, response, r.cut); err != nil || r.cut {
		return err
	}
	_, err := fmt.Fprint(w, "\n\n")
	return err
}
