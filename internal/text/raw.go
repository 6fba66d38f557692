package text

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Raw is a string of arbitrary bytes, such as a file name, that survives JSON.
// One that is not UTF-8, or starts with a double quote, is written quoted as in Go.
type Raw string

// MarshalText implements encoding.TextMarshaler.
func (r Raw) MarshalText() ([]byte, error) {
	if !utf8.ValidString(string(r)) || strings.HasPrefix(string(r), `"`) {
		return []byte(strconv.Quote(string(r))), nil
	}
	return []byte(r), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Raw) UnmarshalText(data []byte) error {
	*r = Raw(data)
	if strings.HasPrefix(string(data), `"`) {
		if unquoted, err := strconv.Unquote(string(data)); err == nil {
			*r = Raw(unquoted)
		}
	}
	return nil
}

// Convert changes a slice between string types.
func Convert[To, From ~string](from []From) []To {
	if from == nil {
		return nil
	}
	to := make([]To, len(from))
	for i, s := range from {
		to[i] = To(s)
	}
	return to
}
