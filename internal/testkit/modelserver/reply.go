package modelserver

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// reply is a step resolved for one request: a tool call if tool is set, and text otherwise.
type reply struct {
	id     string
	model  string
	text   string
	tool   string
	input  json.RawMessage
	usage  Usage
	stream bool
	cut    bool
	// ranOut says that the thinking has used up the room for the answer.
	ranOut  bool
	request Request
}

func newReply(id string, request Request, step Step) (reply, error) {
	r := reply{
		id: id, model: request.Model, stream: request.Stream, cut: step.Cut, request: request,
		text: step.Text, tool: step.Tool, input: step.Input,
		usage: Usage{InputTokens: 100, OutputTokens: 20},
	}
	if step.Usage != nil {
		r.usage = *step.Usage
	}
	room := roomOf(request, r.usage.InputTokens)
	var err error
	switch {
	case step.Think > 0 && step.Think >= room:
		r.ranOut, r.text, r.tool, r.usage.OutputTokens = true, "", "", room
	case step.Cut:
		r.text = "This reply is cut"
	case step.Shell != "":
		name, argument := shellTool(request)
		r.tool = name
		r.input, err = json.Marshal(map[string]string{argument: step.Shell})
	case step.Tool != "" && len(step.Input) == 0:
		r.input = json.RawMessage("{}")
	}
	return r, err
}

func shellTool(request Request) (name, argument string) {
	switch request.API {
	case Messages:
		// opencode and belay's own loop speak this API too.
		for _, tool := range request.tools {
			if tool.Name == "bash" || tool.Name == "shell" {
				return tool.Name, "command"
			}
		}
		return "Bash", "command"
	case Gemini:
		return "run_shell_command", "command"
	case Responses:
		if !request.Stream {
			return "shell", "command" // Codex always streams, and belay's own loop never does.
		}
		return "exec_command", "cmd"
	default:
		return "shell", "command"
	}
}

func writeJSON[T any](w http.ResponseWriter, body T, cut bool) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	if cut {
		data = data[:len(data)/2]
	}
	if _, err := w.Write(data); err != nil || !cut {
		return err
	}
	return hangUp(w)
}

type event interface{ name() string }

func writeEvents[E event](w http.ResponseWriter, events []E, cut bool) error {
	w.Header().Set("Content-Type", "text/event-stream")
	if cut {
		events = events[:len(events)/2]
	}
	for _, e := range events {
		data, err := json.Marshal(e)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "event: %s\ndata: %s\n\n", e.name(), data); err != nil {
			return err
		}
	}
	if cut {
		return hangUp(w)
	}
	return nil
}

// hangUp delivers what was written and closes the connection without ending the body.
func hangUp(w http.ResponseWriter) error {
	controller := http.NewResponseController(w)
	if err := controller.Flush(); err != nil {
		return err
	}
	conn, _, err := controller.Hijack()
	if err != nil {
		return err
	}
	return conn.Close()
}
