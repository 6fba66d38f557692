// Package mcp serves a project's operations as Model Context Protocol tools.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/task"
)

// Serve answers an MCP client on stdin and stdout, until it goes or ctx ends.
func Serve(ctx context.Context, p *project.Project, version string) error {
	if err := p.NoticeTask(); err != nil {
		return err
	}
	s := &server{project: p, Server: sdk.NewServer(&sdk.Implementation{Name: "belay", Version: version}, nil)}
	s.addReadingTools()
	s.addSalvageTools()
	s.addSteeringTools()
	if s.err != nil {
		return s.err
	}
	if err := s.Run(ctx, &sdk.StdioTransport{}); ctx.Err() == nil {
		return err
	}
	return nil
}

type server struct {
	*sdk.Server
	project *project.Project
	// changing lets one tool at a time change the project, with none reading meanwhile.
	changing sync.RWMutex
	err      error
}

// effect is what calling a tool may do.
type effect int

const (
	reads effect = iota
	// saves adds local refs, and publishes adds remote ones. Neither changes any.
	saves
	publishes
	// steers has an agent work, or stop. It loses nothing.
	steers
	// clears may overwrite files, after saving them.
	clears
)

func (e effect) annotations() *sdk.ToolAnnotations {
	return &sdk.ToolAnnotations{ReadOnlyHint: e == reads, DestructiveHint: new(e == clears), OpenWorldHint: new(e == publishes)}
}

// id is a task's or a decision's id, which clients send as a number or a string.
type id task.ID

func (i *id) UnmarshalJSON(data []byte) error {
	if given := strings.Trim(string(data), `"`); given != "" && given != "null" {
		parsed, err := task.ParseID(given)
		*i = id(parsed)
		return err
	}
	return nil
}

// failing is a result that can be a failure and still have something to say.
type failing interface{ failed() bool }

func add[In, Out any](s *server, name string, does effect, description string, call func(context.Context, In) (Out, error)) {
	schema, err := jsonschema.For[In](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		// Some model APIs refuse a list of types.
		reflect.TypeFor[id](): {AnyOf: []*jsonschema.Schema{{Type: "integer"}, {Type: "string"}}},
	}})
	if err != nil {
		s.err = err
		return
	}
	tool := &sdk.Tool{Name: name, Description: description, InputSchema: schema, Annotations: does.annotations()}
	// The SDK derives no schema for an output of type any. Results are those of --json.
	sdk.AddTool(s.Server, tool, func(ctx context.Context, _ *sdk.CallToolRequest, in In) (*sdk.CallToolResult, any, error) {
		var lock sync.Locker = &s.changing
		if does == reads {
			lock = s.changing.RLocker()
		}
		lock.Lock()
		defer lock.Unlock()
		out, err := call(ctx, in)
		if err != nil {
			return nil, nil, errors.New(api.Message(err))
		}
		data, err := json.Marshal(out)
		partial, canFail := any(out).(failing)
		return &sdk.CallToolResult{IsError: canFail && partial.failed()}, json.RawMessage(data), err
	})
}
