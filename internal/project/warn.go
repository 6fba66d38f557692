package project

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/home"
)

// WithWarnings has tell receive, once each, the warnings of calls under the returned context.
func WithWarnings(ctx context.Context, tell func(string)) context.Context {
	var told []string
	return home.WithWarnings(ctx, func(message string) {
		if !slices.Contains(told, message) {
			told = append(told, message)
			tell(message)
		}
	})
}
