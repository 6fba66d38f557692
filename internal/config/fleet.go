package config

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/fleet"
)

// leastHeartbeat leaves room for a few heartbeats, which come each second.
const leastHeartbeat = 2 * time.Second

func fleetKeys() []Key {
	return []Key{
		{Name: "fleet.blob_url", Help: "The blob store that the fleet's workers share: s3://BUCKET or file:///DIR", set: blobURL},
		{Name: "fleet.queue", Default: fleet.DefaultQueue, Help: "Temporal's task queue; reproductions go to NAME-reproduce", set: queue},
		{Name: "fleet.heartbeat_timeout", Default: "6s", Help: "How long a worker may be silent before another takes its work over", set: heartbeat},
	}
}

func blobURL(c *Config, value string) (string, error) {
	if c.Fleet.BlobURL = strings.TrimSpace(value); c.Fleet.BlobURL == "" {
		return "", nil
	}
	return c.Fleet.BlobURL, fleet.CheckURL(c.Fleet.BlobURL)
}

func queue(c *Config, value string) (string, error) {
	c.Fleet.Queue = strings.TrimSpace(value)
	return c.Fleet.Queue, fleet.CheckQueue(c.Fleet.Queue)
}

func heartbeat(c *Config, value string) (string, error) {
	spelling, err := duration(func(c *Config) *time.Duration { return &c.Fleet.Heartbeat })(c, value)
	if err == nil && c.Fleet.Heartbeat < leastHeartbeat {
		err = fmt.Errorf("%q is too short for a busy worker; use %s or more", value, leastHeartbeat)
	}
	return spelling, err
}
