package modelserver

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// thought is all that the scripted model ever thinks.
const thought = "scripted reasoning"

// brokenRule returns the provider's error for a request that it would refuse, or "".
func brokenRule(request Request) string {
	body := gjson.ParseBytes(request.Body)
	switch request.API {
	case Messages:
		return cmp.Or(unansweredUse(body), unboundThinking(body))
	case Responses:
		return brokenInput(body)
	case ChatCompletions:
		return brokenChat(body)
	default:
		return ""
	}
}

// roomOf is how many tokens an answer may have, thinking included.
func roomOf(request Request, input int) int {
	const modelsOwn = 128_000
	body := gjson.ParseBytes(request.Body)
	if request.API == OllamaChat {
		// That is Ollama's default on a card with less than 24 GiB.
		return int(cmp.Or(body.Get("options.num_ctx").Int(), 4096)) - input
	}
	return int(cmp.Or(body.Get("max_tokens").Int(), body.Get("max_output_tokens").Int(), modelsOwn))
}

// thinks reports whether the model signs its thinking. The CLIs, which send a system prompt, get none, since their requests are not belay's to get right.
func thinks(body gjson.Result) bool {
	return strings.HasPrefix(body.Get("model").String(), "claude-opus-5") && !body.Get("system").Exists()
}

// signature binds a thinking block to the model, the tools and the messages before it. Where the cache ends is no part of that.
func signature(body gjson.Result, before []gjson.Result) string {
	prefix := body.Get("model").Raw + body.Get("tools").Raw
	for _, message := range before {
		prefix += strings.ReplaceAll(message.Get("@ugly").Raw, `,"cache_control":{"type":"ephemeral"}`, "")
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(prefix)))
}

func unboundThinking(body gjson.Result) string {
	messages := body.Get("messages").Array()
	for i, message := range messages {
		signed := message.Get(`content.#(type=="thinking").signature`)
		if signed.Exists() && thinks(body) && signed.String() != signature(body, messages[:i]) {
			return fmt.Sprintf("messages.%d.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.", i)
		}
	}
	return ""
}

func unansweredUse(body gjson.Result) string {
	messages := body.Get("messages").Array()
	for i, message := range messages {
		for _, id := range message.Get(`content.#(type=="tool_use")#.id`).Array() {
			if i+1 == len(messages) || !messages[i+1].Get(`content.#(tool_use_id==`+id.Raw+`)`).Exists() {
				return fmt.Sprintf("messages.%d: `tool_use` ids were found without `tool_result` blocks immediately after: %s", i, id)
			}
		}
	}
	return ""
}

// reasons reports whether an OpenAI model has reasoning items.
func reasons(model string) bool { return !strings.HasPrefix(model, "gpt-4") }

func asksForReasoning(body gjson.Result) bool {
	return body.Get(`include.#(=="reasoning.encrypted_content")`).Exists()
}

// brokenInput holds a request against the rules for a client that has OpenAI store nothing. Codex streams, and is given no reasoning.
func brokenInput(body gjson.Result) string {
	model, input := body.Get("model").String(), body.Get("input")
	if body.Get("stream").Bool() {
		return ""
	}
	if !reasons(model) && asksForReasoning(body) {
		return "Encrypted content is not supported with this model."
	}
	for _, item := range input.Array() {
		id, isCall := item.Get("id").String(), item.Get("type").String() == "function_call"
		reasoning := strings.Replace(id, "fc_", "rs_", 1)
		switch {
		case item.Get("type").String() == "reasoning" && !item.Get("encrypted_content").Exists() && body.Get("store").Type == gjson.False:
			return fmt.Sprintf("Item with id '%s' not found. Items are not persisted when `store` is set to false.", id)
		case isCall && id != "" && reasons(model) && !input.Get(`#(id=="`+reasoning+`")`).Exists():
			return fmt.Sprintf("Item '%s' of type 'function_call' was provided without its required 'reasoning' item: '%s'.", id, reasoning)
		case isCall && len(input.Get(`#(call_id==`+item.Get("call_id").Raw+`)#`).Array()) != 2:
			return fmt.Sprintf("No tool output found for function call %s.", item.Get("call_id"))
		}
	}
	return ""
}

func brokenChat(body gjson.Result) string {
	model, messages := body.Get("model").String(), body.Get("messages").Array()
	if (strings.HasPrefix(model, "gpt-5.6") || strings.HasPrefix(model, "gpt-6")) && body.Get("tools").Exists() && body.Get("reasoning_effort").String() != "none" {
		return "Function tools with reasoning_effort are not supported for " + model + " in /v1/chat/completions. " +
			"To use function tools, use /v1/responses or set reasoning_effort to 'none'."
	}
	// Gemini looks only at the calls since the last prompt.
	current := true
	for _, message := range slices.Backward(messages) {
		current = current && message.Get("role").String() != "user"
		first := message.Get("tool_calls.0")
		switch {
		case !first.Exists():
		case strings.Contains(model, "deepseek") && message.Get("reasoning_content").String() == "":
			return "The `reasoning_content` in the thinking mode must be passed back to the API."
		case strings.Contains(model, "gemini-3") && current && first.Get("extra_content.google.thought_signature").String() != "signed-"+first.Get("id").String():
			return "Function call is missing a thought_signature in functionCall parts."
		}
	}
	return ""
}
