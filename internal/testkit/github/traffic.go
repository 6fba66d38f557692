package github

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Request is one that the API has had.
type Request struct {
	Method, Path string
	// Status is 0 if the connection was dropped.
	Status int
}

// Fault is a way for the API to fail. Git is not affected.
type Fault struct {
	// Match limits it to the requests whose "METHOD PATH" holds this.
	Match string
	// Status is the answer. With 0 the connection is dropped.
	Status int
	Header http.Header
	// AfterActing carries out the request first, so that only its answer is lost.
	AfterActing bool
}

// Outage answers every request with 503.
func Outage() Fault { return Fault{Status: http.StatusServiceUnavailable} }

// RateLimit answers every request as GitHub does once the hour's requests are used up.
func RateLimit(reset time.Time) Fault {
	return Fault{Status: http.StatusForbidden, Header: http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {fmt.Sprint(reset.Unix())}}}
}

type traffic struct {
	fault    *Fault
	requests []Request
}

// Break makes the API fail until [Server.Mend].
func (s *Server) Break(fault Fault) {
	defer s.lock()()
	s.traffic.fault = &fault
}

// Mend ends the fault.
func (s *Server) Mend() {
	defer s.lock()()
	s.traffic.fault = nil
}

// Requests returns those that the API has had since the last call.
func (s *Server) Requests() []Request {
	defer s.lock()()
	requests := s.traffic.requests
	s.traffic.requests = nil
	return requests
}

// Uncached returns the requests that count against a rate limit: all that were not answered with 304.
func Uncached(requests []Request) []Request {
	return slices.DeleteFunc(slices.Clone(requests), func(r Request) bool { return r.Status == http.StatusNotModified })
}

// answer is what goes on the wire.
type answer struct {
	status int
	header http.Header
	body   []byte
}

// endpoint answers an account's request, with the server locked. An error is the fake's or the client's fault, and fails the test.
type endpoint func(r *http.Request, account string) (answer, error)

func refusal(status int, message string) answer {
	return answer{status: status, body: fmt.Appendf(nil, `{"message": %q}`, message)}
}

// api adds to an endpoint what all of them share: tokens, faults, ETags and counting.
func (s *Server) api(serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer s.lock()()
		given := s.answerOrFail(r, serve)
		if r.Method == http.MethodGet && given.status == http.StatusOK {
			// The tag is of the body alone, and a 304 names no further pages.
			tag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(given.body))
			w.Header().Set("ETag", tag)
			if r.Header.Get("If-None-Match") == tag {
				given = answer{status: http.StatusNotModified}
			}
		}
		s.traffic.requests = append(s.traffic.requests, Request{r.Method, r.URL.Path, given.status})
		if given.status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "private, max-age=60")
		w.Header().Set("X-Ratelimit-Remaining", "4999")
		w.Header().Set("X-Ratelimit-Reset", fmt.Sprint(now().Add(time.Hour).Unix()))
		for name, values := range given.header {
			w.Header()[http.CanonicalHeaderKey(name)] = values
		}
		w.WriteHeader(given.status)
		if _, err := w.Write(given.body); err != nil {
			s.t.Logf("fake GitHub: answer %s: %v", r.URL, err)
		}
	}
}

func (s *Server) answerOrFail(r *http.Request, serve endpoint) answer {
	fault := s.traffic.fault
	if fault == nil || !strings.Contains(r.Method+" "+r.URL.Path, fault.Match) {
		return s.answer(r, serve)
	}
	if fault.AfterActing {
		s.answer(r, serve)
	}
	failure := refusal(fault.Status, http.StatusText(fault.Status))
	failure.header = fault.Header
	return failure
}

func (s *Server) answer(r *http.Request, serve endpoint) answer {
	account := s.accountOf(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if account == "" {
		return refusal(http.StatusUnauthorized, "Bad credentials")
	}
	given, err := serve(r, account)
	if err != nil && r.Context().Err() == nil {
		s.t.Errorf("fake GitHub: %s %s: %v", r.Method, r.URL, err)
	}
	if err != nil {
		return refusal(http.StatusBadRequest, err.Error())
	}
	return given
}
