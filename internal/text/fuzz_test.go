package text_test

import (
	"encoding/json"
	"testing"

	"github.com/belay-run/belay/internal/text"
)

func FuzzRaw(f *testing.F) {
	f.Add(`"a\n"`)
	f.Add("\xff\ufffd")
	f.Fuzz(func(t *testing.T, name string) {
		var got text.Raw
		written, err := json.Marshal(text.Raw(name))
		if err == nil {
			err = json.Unmarshal(written, &got)
		}
		if err != nil || string(got) != name {
			t.Fatalf("%s came back as %q, %v", written, got, err)
		}
	})
}
