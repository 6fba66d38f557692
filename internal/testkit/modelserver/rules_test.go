package modelserver

import (
	"strings"
	"testing"
)

func TestARequestThatItsProviderWouldRefuseIsRefused(t *testing.T) {
	const call = `{"role":"assistant","tool_calls":[{"id":"1"}]}`
	for _, tt := range []struct {
		api        API
		body, want string
	}{
		{Messages, `{"model":"claude-opus-5-5","messages":[{"role":"user"},{"content":[{"type":"thinking","signature":"other"}]}]}`, "bound to a different"},
		{Messages, `{"messages":[{"content":[{"type":"tool_use","id":"1"}]},{"content":[{"type":"text"}]}]}`, "without `tool_result`"},
		{ChatCompletions, `{"model":"gpt-5.6","tools":[{}]}`, "use /v1/responses"},
		{ChatCompletions, `{"model":"gemini-3-pro","messages":[` + call + `]}`, "thought_signature"},
		{ChatCompletions, `{"model":"deepseek-v4-pro","messages":[` + call + `]}`, "reasoning_content"},
		{Responses, `{"model":"gpt-6","store":false,"input":[{"type":"reasoning","id":"rs_1"}]}`, "not persisted"},
		{Responses, `{"model":"gpt-6","input":[{"type":"function_call","id":"fc_1","call_id":"1"}]}`, "required 'reasoning' item"},
		{Responses, `{"model":"gpt-6","input":[{"type":"function_call","call_id":"1"}]}`, "No tool output"},
		{Responses, `{"model":"gpt-4.1","include":["reasoning.encrypted_content"]}`, "not supported"},
	} {
		if got := brokenRule(Request{API: tt.api, Body: []byte(tt.body)}); !strings.Contains(got, tt.want) {
			t.Errorf("%s: got %q, want %q", tt.body, got, tt.want)
		}
	}
}
