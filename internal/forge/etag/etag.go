// Package etag makes GET requests conditional, with answers that it keeps on disk.
// Every request goes to the server: an answer is used again only after a 304.
package etag

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Cache is a transport. Several processes may share its directory.
type Cache struct {
	// Dir is made when it is first needed, for its owner alone.
	Dir string
	// Secret is never written: an answer that holds it is not kept. Neither is any part of a request.
	Secret string
	// Next must bound the size of its answers.
	Next http.RoundTripper

	mu     sync.Mutex
	pruned time.Time
}

// RoundTrip turns a 304 into the 200 that it confirms.
func (c *Cache) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return c.Next.RoundTrip(request)
	}
	path := c.path(request)
	kept, err := load(path)
	if err != nil {
		return nil, fmt.Errorf("read the cache: %w", err)
	}
	if kept != nil {
		request = request.Clone(request.Context())
		request.Header.Set("If-None-Match", kept.ETag)
	}
	response, err := c.Next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, readErr := io.ReadAll(response.Body)
	if err := errors.Join(readErr, response.Body.Close()); err != nil {
		return nil, err
	}
	switch {
	case kept != nil && response.StatusCode == http.StatusNotModified:
		body = kept.Body
		kept.restore(response)
		err = touch(path)
	case response.StatusCode == http.StatusOK:
		err = c.keep(path, request, entry{ETag: response.Header.Get("ETag"), Link: response.Header.Get("Link"), Body: body})
	}
	if err != nil {
		return nil, fmt.Errorf("write the cache: %w", err)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// entry is an answer that is kept.
type entry struct {
	ETag, Link string
	Body       []byte
}

// restore leaves the other headers, such as the date and the rate limit, as the 304 has them.
func (e entry) restore(response *http.Response) {
	response.StatusCode = http.StatusOK
	response.Status = "200 OK"
	response.ContentLength = int64(len(e.Body))
	if response.Header.Get("Link") == "" {
		response.Header.Set("Link", e.Link)
	}
}

func (c *Cache) keep(path string, request *http.Request, answer entry) error {
	holdsSecret := bytes.Contains(answer.Body, []byte(c.Secret)) || strings.Contains(answer.ETag+answer.Link, c.Secret)
	if answer.ETag == "" || holdsSecret || answer.isFullLastPage(request) {
		return remove(path)
	}
	return c.store(path, answer)
}

// isFullLastPage finds the one page whose ETag cannot be relied on: it stays the same when a further page comes to be.
func (e entry) isFullLastPage(request *http.Request) bool {
	size := request.URL.Query().Get("per_page")
	if size == "" || strings.Contains(e.Link, `rel="next"`) {
		return false
	}
	var items []json.RawMessage
	isList := json.Unmarshal(e.Body, &items) == nil
	return isList && strconv.Itoa(len(items)) == size
}
