package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

const (
	retries = 4
	// maxWait is the longest Retry-After that is waited for.
	maxWait     = 5 * time.Minute
	maxResponse = 16 << 20
	// maxSilence ends a request to a server that never answers. A local model can be slow.
	maxSilence = 30 * time.Minute
)

// refusal is an error whose failure kind is known. Any other error counts as an outage.
type refusal agent.Failure

func (r *refusal) Error() string { return r.Message }

func failure(err error) *agent.Failure {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return &agent.Failure{Kind: refused.Kind, Message: err.Error(), ResetAt: refused.ResetAt}
	}
	return &agent.Failure{Kind: agent.Outage, Message: err.Error()}
}

// backoff honours Retry-After with any status, such as Anthropic's 529.
func backoff(least, most time.Duration, attempt int, response *http.Response) time.Duration {
	if response != nil {
		response = &http.Response{StatusCode: http.StatusTooManyRequests, Header: response.Header}
	}
	return retryablehttp.DefaultBackoff(least, most, attempt, response)
}

func newClient() *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.Logger, client.RetryMax, client.RetryWaitMin = nil, retries, time.Second/2
	client.Backoff, client.ErrorHandler = backoff, retryablehttp.PassthroughErrorHandler
	client.CheckRetry = func(ctx context.Context, response *http.Response, err error) (bool, error) {
		again, err := retryablehttp.DefaultRetryPolicy(ctx, response, err)
		return again && backoff(0, 0, 0, response) <= maxWait, err
	}
	client.HTTPClient.Timeout = maxSilence
	// A key goes only to the server that it was given for.
	client.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return client
}

// post sends one JSON request, and retries failures that may be temporary.
func post[Response, Request any](ctx context.Context, url string, header http.Header, body Request) (result Response, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return result, err
	}
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, url, data)
	if err != nil {
		return result, err
	}
	request.Header = header.Clone()
	request.Header.Set("Content-Type", "application/json")
	// Reading the body here makes a response that is cut off count as a failed try.
	request.SetResponseHandler(func(response *http.Response) (err error) {
		data, err = io.ReadAll(io.LimitReader(response.Body, maxResponse))
		err = errors.Join(err, response.Body.Close())
		response.Body = io.NopCloser(bytes.NewReader(data))
		return err
	})
	client := newClient()
	defer client.HTTPClient.CloseIdleConnections()
	response, err := client.Do(request)
	if response == nil {
		return result, err
	}
	data, readErr := io.ReadAll(io.LimitReader(response.Body, maxResponse))
	if err = errors.Join(err, readErr, response.Body.Close()); err != nil {
		return result, err
	}
	if response.StatusCode != http.StatusOK {
		return result, refuse(response, data)
	}
	if err := json.Unmarshal(data, &result); err != nil {
		return result, fmt.Errorf("%s is no such API, or its answer is damaged: %w", request.URL.Redacted(), err)
	}
	return result, nil
}

// errorMessage extracts the text of an error response. Ollama sends a string, and the others an object.
func errorMessage(body []byte) string {
	var bare struct{ Error string }
	var wrapped struct{ Error struct{ Message string } }
	if json.Unmarshal(body, &bare) == nil && bare.Error != "" {
		return bare.Error
	}
	if json.Unmarshal(body, &wrapped) == nil && wrapped.Error.Message != "" {
		return wrapped.Error.Message
	}
	return string(body)
}

func refuse(response *http.Response, body []byte) error {
	message := fmt.Sprintf("HTTP %d: %s", response.StatusCode, text.Line(errorMessage(body), 500))
	refused := &refusal{Kind: agent.Classify(response.StatusCode, string(body)), Message: message}
	if wait := backoff(0, 0, 0, response); wait > maxWait {
		refused.Message += fmt.Sprintf(" (try again in %s)", wait.Round(time.Minute))
		refused.ResetAt = time.Now().Add(wait)
	}
	return refused
}

// access names the environment variables that can hold a provider's key and its server's URL.
type access struct{ keyVariable, urlVariable string }

func (a access) key(c agent.Config, env proc.Env) string {
	return cmp.Or(env.Get(a.keyVariable), c.APIKey)
}

func (a access) server(c agent.Config, env proc.Env) string {
	return cmp.Or(c.BaseURL, env.Get(a.urlVariable))
}

func bearer(key string) http.Header {
	if key == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + key}}
}

// check looks for a key. It accepts none if a custom server is set, which may need none.
func (a access) check(c agent.Config, env proc.Env) (string, error) {
	switch {
	case a.key(c, env) != "":
		return "has a key", nil
	case a.server(c, env) != "":
		return "has no key for its server", nil
	}
	return "", fmt.Errorf("%s has no key; set %s or run: belay config set %[1]s.api_key KEY", c.Provider, a.keyVariable)
}

func (a access) payer(c agent.Config, env proc.Env) agent.Payer {
	switch {
	case env.Get(a.keyVariable) != "":
		return agent.ByKey(a.keyVariable, "")
	case c.APIKey != "":
		return agent.Payer{Name: "the API key in " + string(c.Provider) + ".api_key"}
	}
	return agent.Payer{Name: "no key"}
}

// gateway returns a Gateway to base. In the sandbox, the agent's base URL is the proxy's address followed by path.
func (a access) gateway(c agent.Config, base, path string, credentials http.Header, routes ...agent.Route) (agent.Gateway, error) {
	upstream, err := agent.ParseUpstream(base, fmt.Sprintf("%s.base_url or %s", c.Provider, a.urlVariable))
	return agent.Gateway{Upstream: upstream, Routes: routes, Credentials: agent.Fixed(credentials), Inside: func(baseURL string) agent.Inside {
		inside := c.Portable()
		inside.BaseURL = baseURL + path
		return agent.Inside{Config: inside, Env: []string{a.keyVariable + "=" + agent.Placeholder}}
	}}, err
}
