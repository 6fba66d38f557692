package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/forge/joblog"
	"github.com/belay-run/belay/internal/text"
)

const (
	// logTimeout bounds the download of a log, which may have hundreds of megabytes.
	logTimeout = 5 * time.Minute
	// maxSummary is how many characters GitHub takes in a status.
	maxSummary = 140
)

// checkState reads the state of a commit status, or the conclusion of a check run.
func checkState(word string) CheckState {
	switch word {
	case "pending":
		return Pending
	case "success", "neutral", "skipped", "warning":
		return Passed
	}
	return Failed
}

// statusWord is a state as a commit status has it on every forge.
func statusWord(state CheckState) (string, error) {
	switch state {
	case Pending:
		return "pending", nil
	case Passed:
		return "success", nil
	case Failed:
		return "failure", nil
	}
	return "", fmt.Errorf("%q is no state of a check", state)
}

// statusSummary fits a summary into a commit status. GitHub refuses characters of four bytes there.
func statusSummary(summary string) string {
	narrow := strings.Map(func(r rune) rune {
		if r > 0xFFFF {
			return -1
		}
		return r
	}, summary)
	return text.Line(narrow, maxSummary)
}

// jobLog returns the end of the log at an address of the API, or "" if there is none, or none any more.
func (c clients) jobLog(ctx context.Context, address string) (log string, err error) {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	response, err := c.logs.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		// The address that the forge redirects to is signed, and so a secret.
		return "", withURL.Err
	}
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, response.Body.Close()) }()
	if response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusGone {
		return "", nil
	}
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s; the token must be allowed to read Actions", response.Status)
	}
	log, err = joblog.Tail(response.Body, MaxLog)
	if err != nil {
		return "", &Down{Err: err}
	}
	return log, nil
}
