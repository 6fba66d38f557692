package git

import (
	"fmt"
	"strconv"
	"strings"
)

// Unquote reads a name that git may have put in double quotes. Bytes that are not UTF-8 stay as they are.
func Unquote(s string) string {
	if !strings.HasPrefix(s, `"`) {
		return s
	}
	// strconv would replace them, unless they are escaped.
	var ascii []byte
	for _, c := range []byte(s) {
		if c < 0x80 {
			ascii = append(ascii, c)
		} else {
			ascii = fmt.Appendf(ascii, `\%03o`, c)
		}
	}
	if unquoted, err := strconv.Unquote(string(ascii)); err == nil {
		return unquoted
	}
	return s
}
