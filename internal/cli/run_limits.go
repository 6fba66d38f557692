package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/wallclock"
)

// deadline is a flag that names a time of day or a duration.
type deadline struct{ at *time.Time }

func (f deadline) Type() string { return "TIME" }

func (f deadline) String() string {
	if f.at.IsZero() {
		return ""
	}
	return f.at.Format(time.TimeOnly)
}

func (f deadline) Set(value string) (err error) {
	*f.at, err = wallclock.Next(value, time.Now())
	return err
}

// tokenCount is a flag for a number that may end in k or M.
type tokenCount struct{ n *int64 }

func (f tokenCount) Type() string   { return "N" }
func (f tokenCount) String() string { return strconv.FormatInt(*f.n, 10) }

func (f tokenCount) Set(value string) error {
	// The library reads 20M as twenty million bytes.
	n, err := humanize.ParseBytes(strings.ReplaceAll(value, "_", ""))
	if err != nil || n > math.MaxInt64 || n == 0 && value != "0" {
		return errors.New("write a number of tokens, such as 500000 or 20M")
	}
	*f.n = int64(n)
	return nil
}

// limitsOf says what bounds a run, or is "".
func limitsOf(opts engine.Options) string {
	var limits []string
	if !opts.Until.IsZero() {
		limits = append(limits, "until "+opts.Until.Format("Mon 15:04:05"))
	}
	if opts.Limit.USD > 0 {
		limits = append(limits, fmt.Sprintf("$%g", opts.Limit.USD))
	}
	if opts.Limit.Tokens > 0 {
		limits = append(limits, humanize.Comma(opts.Limit.Tokens)+" tokens")
	}
	return strings.Join(limits, ", ")
}
