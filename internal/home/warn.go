package home

import "context"

type warnKey struct{}

// WithWarnings has tell receive what the person should hear of work done under the returned context.
func WithWarnings(ctx context.Context, tell func(string)) context.Context {
	return context.WithValue(ctx, warnKey{}, tell)
}

func warn(ctx context.Context, message string) {
	if tell, ok := ctx.Value(warnKey{}).(func(string)); ok {
		tell(message)
	}
}
