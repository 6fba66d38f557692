package wire

import (
	"bytes"
	"encoding/json"
	"testing"
)

// FuzzValues holds the count that bounds a message against the decoder's own.
func FuzzValues(f *testing.F) {
	f.Add([]byte(`{"a\\":[1,"\",[{",{}],"b":[]}`))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if !json.Valid(encoded) {
			return
		}
		decoder, tokens := json.NewDecoder(bytes.NewReader(encoded)), 0
		for decoder.UseNumber(); ; {
			token, err := decoder.Token()
			if err != nil {
				break
			}
			if token != json.Delim('}') && token != json.Delim(']') {
				tokens++
			}
		}
		// A key and its value count once, and an empty list counts as if it had an item.
		if n := values(encoded); tokens > 2*n+1 || n > 2*tokens-1 {
			t.Fatalf("counted %d values in %d tokens", n, tokens)
		}
	})
}
