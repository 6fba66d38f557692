package fleet

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/text"
)

// DefaultQueue is that of tasks, unless another is named.
const DefaultQueue = "belay"

// Settings say where a fleet is, apart from Temporal's own variables.
type Settings struct {
	BlobURL string
	Queue   string
	// Heartbeat is how long a worker may be silent before another takes its piece over.
	Heartbeat time.Duration
}

// ReproductionQueue is the queue of reproductions that goes with one of tasks.
func ReproductionQueue(queue string) string { return queue + "-reproduce" }

var queueName = text.Pattern(`^\w[\w.-]*$`)

// CheckQueue refuses a name that a command line would have to quote.
func CheckQueue(name string) error {
	if len(name) > 200 || !queueName().MatchString(name) {
		return fmt.Errorf("%q is no name for a queue; use up to 200 letters, digits, dots and dashes", text.Line(name, 50))
	}
	return nil
}

// CheckURL refuses what names no blob store. Its error does not repeat the value.
func CheckURL(value string) error {
	u, err := url.Parse(value)
	switch {
	case err != nil || u.Scheme != "file" && u.Scheme != "s3":
		return errors.New("a blob store is s3://BUCKET or file:///DIR")
	case u.User != nil:
		return errors.New("a blob store's URL holds no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead")
	case u.Scheme == "file" && (u.Host != "" || len(u.Path) < 2):
		return errors.New("a directory needs its whole path, after three slashes: file:///DIR")
	case u.Scheme == "s3" && (u.Host == "" || strings.Trim(u.Path, "/") != ""):
		return errors.New("a bucket is s3://BUCKET, and a part of one s3://BUCKET?prefix=DIR/")
	}
	return nil
}

// ShownURL is a blob store's URL as a word of a command line.
func ShownURL(value string) string { return text.ShellLine([]string{value}) }
