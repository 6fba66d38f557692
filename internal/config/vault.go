package config

import (
	"time"
)

// Vault bounds what belay keeps of a repository.
type Vault struct {
	MaxAge  time.Duration
	MaxSize int64
	// MaxIgnoredFile is the largest ignored file that is saved, and MaxIgnored bounds those of one working tree together.
	MaxIgnoredFile, MaxIgnored int64
}

func (c *Config) vaultKeys() []Key {
	return []Key{
		{Name: "vault.max_age", Default: "720h", Help: "How long a run can be undone", set: duration(&c.Vault.MaxAge)},
		{Name: "vault.max_size", Default: "4GiB", Help: "The weight past which the vault drops its oldest states", set: size(1, &c.Vault.MaxSize)},
		{Name: "vault.max_ignored_file", Default: "64MiB", Help: "The largest ignored file that is saved", set: size(0, &c.Vault.MaxIgnoredFile)},
		{Name: "vault.max_ignored_total", Default: "512MiB", Help: "How much of a worktree's ignored files is saved, smallest first",
			set: size(0, &c.Vault.MaxIgnored)},
	}
}
