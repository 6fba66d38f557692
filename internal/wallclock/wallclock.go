// Package wallclock waits by the time of day. Go's timers stand still while a laptop sleeps.
package wallclock

import (
	"context"
	"errors"
	"strings"
	"time"
)

// SleepUntil reports whether the time has come, and false if ctx has ended first. It wakes once a minute.
func SleepUntil(ctx context.Context, until time.Time) bool {
	for until = until.Round(0); until.After(time.Now()); {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(min(time.Until(until), time.Minute)):
		}
	}
	return true
}

// WithDeadline returns a context that ends with cause at the given time. The zero time sets no deadline.
func WithDeadline(ctx context.Context, deadline time.Time, cause error) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		if !deadline.IsZero() && SleepUntil(ctx, deadline) {
			cancel(cause)
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Next reads a time of day, such as 07:00 or 7am, or a duration, such as 8h. It returns when that next is, after now.
func Next(value string, now time.Time) (time.Time, error) {
	value = strings.ToLower(strings.ReplaceAll(value, " ", ""))
	if length, err := time.ParseDuration(value); err == nil && length > 0 {
		return now.Add(length), nil
	}
	for _, layout := range []string{"15:04", "15:04:05", "3pm", "3:04pm"} {
		clock, err := time.Parse(layout, value)
		if err != nil {
			continue
		}
		on := func(day int) time.Time {
			return time.Date(now.Year(), now.Month(), day, clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
		}
		if today := on(now.Day()); today.After(now) {
			return today, nil
		}
		return on(now.Day() + 1), nil
	}
	return time.Time{}, errors.New("write a time of day, such as 07:00, or a length of time, such as 8h")
}
