package home

import (
	"context"
	"slices"
)

type warnKey struct{}

// WithWarnings returns a context under which each distinct warning is passed to tell, once.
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
