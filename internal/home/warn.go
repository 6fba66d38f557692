package home

import (
	"context"
	"slices"
)

type warnKey struct{}

// WithWarnings has tell receive, once each, what the person should hear of work done under the returned context.
func WithWarnings(ctx context.Context, tell func(string)) context.Context {
	var told []string
	return context.WithValue(ctx, warnKey{}, func(message string) {
		if !slices.Contains(told, message) {
			told = append(told, message)
			tell(message)
		}
	})
}

func warn(ctx context.Context, message string) {
	if tell, ok := ctx.Value(warnKey{}).(func(string)); ok {
		tell(message)
	}
}
