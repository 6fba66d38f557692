package config

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/text"
)

// DefaultQueue is the fleet's queue of tasks, unless another is named.
const DefaultQueue = "belay"

// Fleet says where a fleet is, apart from Temporal's own variables.
type Fleet struct {
	BlobURL string
	Queue   string
	// Heartbeat is how long a worker may be silent before another takes its job over.
	Heartbeat time.Duration
}

// leastHeartbeat leaves room for a few heartbeats, which come each second.
const leastHeartbeat = 2 * time.Second

func fleetKeys() []Key {
	return []Key{
		{Name: "fleet.blob_url", Help: "The blob store that the fleet's workers share: s3://BUCKET or file:///DIR", set: blobURL},
		{Name: "fleet.queue", Default: DefaultQueue, Help: "Temporal's task queue; reproductions go to NAME-reproduce", set: queue},
		{Name: "fleet.heartbeat_timeout", Default: "6s", Help: "How long a worker may be silent before another takes its work over", set: heartbeat},
	}
}

func blobURL(c *Config, value string) (string, error) {
	if c.Fleet.BlobURL = strings.TrimSpace(value); c.Fleet.BlobURL == "" {
		return "", nil
	}
	return c.Fleet.BlobURL, CheckBlobURL(c.Fleet.BlobURL)
}

func queue(c *Config, value string) (string, error) {
	c.Fleet.Queue = strings.TrimSpace(value)
	return c.Fleet.Queue, CheckQueue(c.Fleet.Queue)
}

func heartbeat(c *Config, value string) (string, error) {
	spelling, err := duration(func(c *Config) *time.Duration { return &c.Fleet.Heartbeat })(c, value)
	if err == nil && c.Fleet.Heartbeat < leastHeartbeat {
		err = fmt.Errorf("%q is too short for a busy worker; use %s or more", value, leastHeartbeat)
	}
	return spelling, err
}

var queueName = text.Pattern(`^\w[\w.-]*$`)

// CheckQueue refuses a name that a command line would have to quote.
func CheckQueue(name string) error {
	if len(name) > 200 || !queueName().MatchString(name) {
		return fmt.Errorf("%q is no name for a queue; use up to 200 letters, digits, dots and dashes", text.Line(name, 50))
	}
	return nil
}

// CheckBlobURL refuses what names no blob store. Its error does not repeat the value.
func CheckBlobURL(value string) error {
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
