package forge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/belay-run/belay/internal/forge/etag"
)

const (
	// timeout bounds each request to the API, and the call to gh.
	timeout      = time.Minute
	maxRedirects = 5
	// maxAnswer bounds an answer of the API. A page of a hundred of the longest comments fits.
	maxAnswer = 32 << 20
)

// clients are the only ways to the forge. No library is given the token.
type clients struct {
	// api stays on the forge's host, and reads each answer whole.
	api *http.Client
	// logs follows a redirect to another host, without the token, and leaves the answer to be read as a stream.
	logs *http.Client
}

func newClients(s site, cache string) (clients, error) {
	home, err := url.Parse(s.apiURL())
	if err != nil {
		return clients{}, fmt.Errorf("read the forge's address: %w", err)
	}
	authorized := authorizer{home: home, credentials: "Bearer " + s.token}
	if s.kind == Gitea {
		authorized.credentials = "token " + s.token
	}
	var api http.RoundTripper = wholeAnswers{outages{authorized}}
	if cache != "" {
		api = &etag.Cache{Dir: cache, Secret: s.token, Next: api}
	}
	return clients{
		api:  &http.Client{Transport: api, CheckRedirect: stayOnHost},
		logs: &http.Client{Transport: outages{authorized}, CheckRedirect: stayEncrypted},
	}, nil
}

// authorizer adds the token to requests for the forge's own scheme, host and port, and to no others.
type authorizer struct {
	home        *url.URL
	credentials string
}

func (a authorizer) RoundTrip(request *http.Request) (*http.Response, error) {
	if sameOrigin(request.URL, a.home) {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", a.credentials)
	}
	return http.DefaultTransport.RoundTrip(request)
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }

// wholeAnswers reads each answer into memory, within the limits of time and size.
type wholeAnswers struct{ next http.RoundTripper }

func (w wholeAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(request.Context(), timeout)
	defer cancel()
	response, err := w.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	body, readErr := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if err := errors.Join(readErr, response.Body.Close()); err != nil {
		return nil, &Down{Err: err}
	}
	if len(body) > maxAnswer {
		return nil, fmt.Errorf("its answer is longer than %d MiB", maxAnswer>>20)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// stayOnHost refuses a redirect to another host or scheme, and one that would turn a change into a GET.
func stayOnHost(next *http.Request, via []*http.Request) error {
	if !sameOrigin(next.URL, via[0].URL) {
		return fmt.Errorf("it redirects to %s, which gets no token", next.URL.Host)
	}
	if next.Method != via[0].Method {
		return fmt.Errorf("it has moved to %s; correct the remote's URL", next.URL.Path)
	}
	return stayEncrypted(next, via)
}

// stayEncrypted refuses a redirect away from TLS, and a long chain of them.
func stayEncrypted(next *http.Request, via []*http.Request) error {
	if via[0].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return fmt.Errorf("it redirects to %s without TLS", next.URL.Host)
	}
	if len(via) > maxRedirects {
		return fmt.Errorf("it redirects more than %d times", maxRedirects)
	}
	return nil
}
