package config

import (
	"os"

	"github.com/belay-run/belay/internal/transcript"
)

// Masker hides the credentials in these settings and in the environment.
func (c *Config) Masker() transcript.Masker {
	return transcript.NewMasker(os.Environ(), c.Secrets()...)
}
