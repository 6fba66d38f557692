package forge

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// shortestWait is what GitHub asks for after a rate limit that names no time.
const shortestWait = time.Minute

// outages turns a lost connection, a server's error and a rate limit into a [*Down]. It never waits or tries again.
type outages struct{ next http.RoundTripper }

func (o outages) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := o.next.RoundTrip(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, err
	}
	if err != nil {
		return nil, &Down{Err: err}
	}
	status := response.StatusCode
	if status != http.StatusForbidden && status != http.StatusTooManyRequests && status < 500 {
		return response, nil
	}
	said, readErr := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	if err := errors.Join(readErr, response.Body.Close()); err != nil {
		return nil, &Down{Err: err}
	}
	until := retryTime(response.Header)
	limited := status == http.StatusTooManyRequests || bytes.Contains(bytes.ToLower(said), []byte("rate limit"))
	if limited && until.IsZero() {
		until = time.Now().Add(shortestWait)
	}
	if status == http.StatusForbidden && until.IsZero() {
		response.Body = io.NopCloser(bytes.NewReader(said))
		return response, nil
	}
	return nil, &Down{Until: until, Err: fmt.Errorf("%s: %s", response.Status, said)}
}

// retryTime is when an answer wants the next request, by this machine's clock, or zero if it does not say.
func retryTime(header http.Header) time.Time {
	after := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		return time.Now().Add(time.Duration(seconds) * time.Second)
	}
	if date, err := http.ParseTime(after); err == nil {
		return time.Now().Add(date.Sub(serverTime(header)))
	}
	// Every answer of GitHub names the reset, which matters only once nothing remains.
	reset, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	if err == nil && header.Get("X-RateLimit-Remaining") == "0" {
		return time.Now().Add(time.Unix(reset, 0).Sub(serverTime(header)))
	}
	return time.Time{}
}

// serverTime is when an answer was sent, by the forge's clock if it says.
func serverTime(header http.Header) time.Time {
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return time.Now()
	}
	return date
}
