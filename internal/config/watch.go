package config

import (
	"strings"
	"time"
)

// maxWatchRounds bounds the setting, and so what one pull request can cost unattended.
const maxWatchRounds = 50

// Watch is the settings of belay watch.
type Watch struct {
	// Bots are accounts whose words count though they may not write, in lower case.
	Bots      []string
	MaxRounds int
	// Every is the time between two rounds, and CheckWait how long a check may take to start.
	Every, CheckWait time.Duration
}

func (c *Config) watchKeys() []Key {
	return []Key{
		{Name: "watch.bots", List: true, Help: "Accounts whose comments reach an agent though they may not write", set: c.setBots},
		{Name: "watch.max_rounds", Default: "5", Help: "How many follow-ups a pull request gets before its task waits for a person",
			set: number(&c.Watch.MaxRounds, 1, maxWatchRounds, "")},
		{Name: "watch.every", Default: "60s", Help: "The time between two looks at the forge", set: duration(&c.Watch.Every)},
		{Name: "watch.check_wait", Default: "10m", Help: "How long after a push a check may still start", set: duration(&c.Watch.CheckWait)},
	}
}

func (c *Config) setBots(value string) (string, error) {
	c.Watch.Bots = strings.Fields(strings.NewReplacer(",", " ", "@", "").Replace(strings.ToLower(value)))
	return strings.Join(c.Watch.Bots, ","), nil
}
