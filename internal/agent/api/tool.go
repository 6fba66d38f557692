package api

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/belay-run/belay/internal/agent"
)

// tool makes a tool of a function that takes its input decoded.
func tool[Input any](name, description, schema string, use func(context.Context, Input) (string, error)) agent.Tool {
	return agent.Tool{
		Name: name, Description: description, Schema: json.RawMessage(schema),
		Use: func(ctx context.Context, raw json.RawMessage) (string, error) {
			var input Input
			if err := json.Unmarshal(raw, &input); err != nil {
				return "", fmt.Errorf("the input does not match the tool's schema: %w", err)
			}
			return use(ctx, input)
		},
	}
}
