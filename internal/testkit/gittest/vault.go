package gittest

import (
	"os"
	"path/filepath"
)

const gitVault = `#!/bin/sh -e
common=$(git rev-parse --git-common-dir)
exec git --git-dir="$common/belay/vault" "$@"
`

// InstallVaultCommand gives git a subcommand, where bin is on PATH: `git vault ARGS` runs git in the
// repository's vault. It fails if there is none, so a check cannot pass by looking in the wrong place.
func InstallVaultCommand(bin string) error {
	return os.WriteFile(filepath.Join(bin, "git-vault"), []byte(gitVault), 0o755)
}

// CollectVault is shell that deletes every object in the vault that none of its refs reaches, and the cache that may name them.
const CollectVault = `vault=$(git vault rev-parse --absolute-git-dir); git vault repack -qad
	rm -rf "$vault/cache" "$vault"/linked/?? "$vault"/linked/pack/*; git vault prune`
