// Package modelserver is a scripted stand-in for the model APIs, on loopback.
// Each model request consumes one Step, so real agent CLIs do exactly what a test says.
// A request that breaks a documented rule of its provider gets that provider's error instead.
package modelserver

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// API is a wire protocol, named by its path.
type API string

// The protocols that the server speaks.
const (
	Messages        API = "/v1/messages"
	Responses       API = "/v1/responses"
	ChatCompletions API = "/v1/chat/completions"
	OllamaChat      API = "/api/chat"
	Gemini          API = "/v1beta/models/"
)

// Request is a model request as the server received it.
type Request struct {
	API    API
	Path   string
	Header http.Header
	Body   []byte
	Model  string
	Stream bool

	tools []offered
}

// offered is a tool that a request offers the model.
type offered struct{ Name string }

// Server answers model requests from a script. It is safe for concurrent use.
type Server struct {
	// URL has no path: OpenAI clients want "/v1" added.
	URL string

	http *httptest.Server

	mu            sync.Mutex
	steps         []Step
	requests      []Request
	rejections    []string
	contextLength int
}

// Start serves steps, in order, until Close.
func Start(steps []Step) *Server {
	s := &Server{contextLength: 32768}
	s.Append(steps...)
	mux := http.NewServeMux()
	mux.Handle("POST "+string(Messages), s.model(Messages, writeMessages))
	mux.Handle("POST "+string(Responses), s.model(Responses, writeResponses))
	mux.Handle("POST "+string(ChatCompletions), s.model(ChatCompletions, writeChatCompletion))
	mux.Handle("POST "+string(OllamaChat), s.model(OllamaChat, writeOllamaChat))
	mux.Handle("POST "+string(Gemini)+"{call}", s.model(Gemini, writeGemini))
	mux.Handle("POST /api/show", handler(s.show))
	s.http = httptest.NewServer(mux)
	s.URL = s.http.URL
	return s
}

// Close stops the server without waiting out any delay.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Append adds steps to the end of the script.
func (s *Server) Append(steps ...Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, step := range steps {
		for range max(step.Repeat, 1) {
			s.steps = append(s.steps, step)
		}
	}
}

// Requests returns the model requests so far, those still delayed or past the script's end included.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Remaining is how many more requests the script can answer.
func (s *Server) Remaining() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.steps)
}

// Rejections returns the error for each request that has broken a rule.
func (s *Server) Rejections() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.rejections)
}

func (s *Server) reject(request Request, why string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests, s.rejections = append(s.requests, request), append(s.rejections, why)
}

func (s *Server) take(request Request) (Step, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	if len(s.steps) == 0 {
		return Step{}, fmt.Errorf("the script is exhausted: no step for request %d", len(s.requests))
	}
	step := s.steps[0]
	if step.When != nil && !step.When.Match(request.Body) {
		return Step{}, fmt.Errorf("request %d does not match %s", len(s.requests), step.When)
	}
	s.steps = s.steps[1:]
	return step, step.validate()
}

func (s *Server) model(api API, write func(http.ResponseWriter, reply) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		request, err := readRequest(api, r)
		if err != nil {
			return refuse(w, api, err)
		}
		if broken := brokenRule(request); broken != "" {
			s.reject(request, broken)
			w.Header().Set("Content-Type", "application/json")
			return writeError(w, api, http.StatusBadRequest, broken)
		}
		step, err := s.take(request)
		if err != nil {
			return refuse(w, api, err)
		}
		select {
		case <-time.After(time.Duration(step.Delay)):
		case <-r.Context().Done():
			return nil
		}
		w.Header().Set("Content-Type", "application/json")
		for name, value := range step.Headers {
			w.Header().Set(name, value)
		}
		if step.Status != 0 {
			return writeStatus(w, api, step)
		}
		// A random id stays unique even when a conversation resumes against another server.
		answer, err := newReply(rand.Text(), request, step)
		if err != nil {
			return refuse(w, api, err)
		}
		return write(w, answer)
	}
}

func readRequest(api API, r *http.Request) (Request, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return Request{}, fmt.Errorf("read the request: %w", err)
	}
	var fields struct {
		Model  string    `json:"model"`
		Stream bool      `json:"stream"`
		Tools  []offered `json:"tools"`
	}
	if err := json.Unmarshal(body, &fields); err != nil {
		return Request{}, fmt.Errorf("parse the request: %w", err)
	}
	if model, method, ok := strings.Cut(r.PathValue("call"), ":"); ok {
		fields.Model, fields.Stream = model, method == "streamGenerateContent"
	}
	return Request{API: api, Path: r.URL.Path, Header: r.Header.Clone(), Body: body, Model: fields.Model, Stream: fields.Stream, tools: fields.Tools}, nil
}

// handler logs a failed write, since the client can no longer be told.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		log.Printf("modelserver: answer %s: %v", r.URL.Path, err)
	}
}
