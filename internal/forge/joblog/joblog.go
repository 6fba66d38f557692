// Package joblog finds the part of a CI job's log that shows why the job has failed.
package joblog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/text"
)

// Tail returns up to limit bytes of a log of any length, without the time at the start of each line.
// They end with the last failure before the job's clean-up, or with the log if no failure is marked.
func Tail(log io.Reader, limit int) (string, error) {
	reader := bufio.NewReaderSize(log, 64<<10)
	tail := &text.TailBuffer{Limit: limit}
	toFailure := ""
	for {
		// A line that is longer than the buffer comes in parts.
		line, readErr := reader.ReadSlice('\n')
		ended := errors.Is(readErr, io.EOF)
		if readErr != nil && !ended && !errors.Is(readErr, bufio.ErrBufferFull) {
			return "", readErr
		}
		line = withoutTime(line)
		if toFailure != "" && startsCleanUp(line) {
			break
		}
		if _, err := tail.Write(line); err != nil {
			return "", err
		}
		if marksFailure(line) {
			toFailure = tail.String()
		}
		if ended {
			break
		}
	}
	if toFailure == "" {
		return strings.ToValidUTF8(tail.String(), ""), nil
	}
	return strings.ToValidUTF8(toFailure, ""), nil
}

func withoutTime(line []byte) []byte {
	line = bytes.TrimPrefix(line, []byte("\ufeff"))
	stamp, rest, found := bytes.Cut(line, []byte("Z "))
	if !found || len(stamp) > len(time.RFC3339Nano) {
		return line
	}
	if _, err := time.Parse(time.RFC3339Nano, string(stamp)+"Z"); err != nil {
		return line
	}
	return rest
}

// marksFailure knows the marks of GitHub's runner and of Gitea's.
func marksFailure(line []byte) bool {
	return bytes.HasPrefix(line, []byte("##[error]")) || bytes.Contains(line, []byte("Failure - Main "))
}

func startsCleanUp(line []byte) bool { return bytes.HasPrefix(line, []byte("Post job cleanup.")) }
