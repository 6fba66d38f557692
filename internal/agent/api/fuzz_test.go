package api

import (
	"bytes"
	"encoding/json"
	"testing"
)

// FuzzAnthropicAnswer checks that a message which was understood can be sent back, with one result for each call.
func FuzzAnthropicAnswer(f *testing.F) {
	f.Add([]byte(`{"content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"a"},{"type":"tool_use","id":"1","name":"shell","input":{}}],"stop_reason":"tool_use"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var response anthropicResponse
		if json.Unmarshal(body, &response) != nil {
			return
		}
		said, err := response.answer()
		if err != nil || !said.fromModel() {
			return
		}
		messages, err := anthropicMessages(history{said.entry}, false)
		if err != nil || !bytes.Equal(messages[0].Content, response.Content) {
			t.Fatalf("it goes back as %s, %v", messages, err)
		}
		var results []anthropicBlock
		if len(messages) > 1 {
			err = json.Unmarshal(messages[1].Content, &results)
		}
		if err != nil || len(results) != len(said.Calls) {
			t.Fatalf("%d calls have %d results: %v", len(said.Calls), len(results), err)
		}
		for i, result := range results {
			if result.Call != said.Calls[i].ID {
				t.Errorf("the call %q is answered as %q", said.Calls[i].ID, result.Call)
			}
		}
	})
}
