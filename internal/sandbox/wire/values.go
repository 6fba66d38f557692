package wire

import (
	"encoding/json"
	"fmt"
)

// maxValues bounds what a message decodes to, since three bytes of JSON can make a large struct.
// The longest honest list has one value for each uncommitted path.
const maxValues = 1_000_000

// ErrCrowded is a message from inside that is refused without being decoded.
var ErrCrowded = fmt.Errorf("it sent a message of more than %d values", maxValues)

func decode[T Request | Message](encoded []byte, value *T) error {
	if _, inbound := any(value).(*Message); inbound && values(encoded) > maxValues {
		return ErrCrowded
	}
	return json.Unmarshal(encoded, value)
}

// values counts the commas and the opening brackets outside strings. One of them precedes each nested value.
func values(encoded []byte) (n int) {
	quoted := false
	for i := 0; i < len(encoded); i++ {
		switch encoded[i] {
		case '\\':
			i++
		case '"':
			quoted = !quoted
		case ',', '[', '{':
			if !quoted {
				n++
			}
		}
	}
	return n
}
