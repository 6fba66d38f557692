package modelserver

import (
	"fmt"
	"io"
	"net/http"
)

const statusOverloaded = 529

type errorBody struct {
	Type  string      `json:"type,omitempty"`
	Error errorDetail `json:"error"`
}

type errorDetail struct {
	Type    string `json:"type"`
	Code    string `json:"code,omitempty"`
	Message string `json:"message"`
}

func writeStatus(w http.ResponseWriter, api API, step Step) error {
	if step.Body == "" {
		message := fmt.Sprintf("scripted error %d", step.Status)
		// Codex passes on only the words of this one, so they are the provider's.
		if step.Status == http.StatusNotFound {
			message = "The model `scripted` does not exist or you do not have access to it."
		}
		return writeError(w, api, step.Status, message)
	}
	w.WriteHeader(step.Status)
	_, err := io.WriteString(w, step.Body)
	return err
}

// refuse reports a fault in the test itself, with a status that clients treat as final.
func refuse(w http.ResponseWriter, api API, reason error) error {
	w.Header().Set("Content-Type", "application/json")
	return writeError(w, api, http.StatusBadRequest, "modelserver: "+reason.Error())
}

func writeError(w http.ResponseWriter, api API, status int, message string) error {
	w.WriteHeader(status)
	switch api {
	case Messages:
		return writeJSON(w, errorBody{Type: "error", Error: errorDetail{Type: anthropicErrorType(status), Message: message}}, false)
	case Gemini:
		return writeJSON(w, map[string]geminiError{"error": {status, message}}, false)
	case OllamaChat:
		return writeJSON(w, map[string]string{"error": message}, false)
	default:
		kind, code := openAIErrorType(status)
		return writeJSON(w, errorBody{Error: errorDetail{Type: kind, Code: code, Message: message}}, false)
	}
}

func anthropicErrorType(status int) string {
	switch {
	case status == http.StatusUnauthorized:
		return "authentication_error"
	case status == http.StatusForbidden:
		return "permission_error"
	case status == http.StatusNotFound:
		return "not_found_error"
	case status == http.StatusRequestEntityTooLarge:
		return "request_too_large"
	case status == http.StatusTooManyRequests:
		return "rate_limit_error"
	case status == statusOverloaded:
		return "overloaded_error"
	case status >= http.StatusInternalServerError:
		return "api_error"
	default:
		return "invalid_request_error"
	}
}

func openAIErrorType(status int) (kind, code string) {
	switch {
	case status == http.StatusUnauthorized:
		return "invalid_request_error", "invalid_api_key"
	case status == http.StatusNotFound:
		return "invalid_request_error", "model_not_found"
	case status == http.StatusTooManyRequests:
		return "requests", "rate_limit_exceeded"
	case status >= http.StatusInternalServerError:
		return "server_error", ""
	default:
		return "invalid_request_error", ""
	}
}
