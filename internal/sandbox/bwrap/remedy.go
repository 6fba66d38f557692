package bwrap

import (
	"io/fs"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// apparmorErrors are what bubblewrap says in a user namespace that AppArmor has left without capabilities.
var apparmorErrors = text.Pattern(`RTM_NEWADDR: Operation not permitted|setting up uid map: Permission denied`)

// Remedy says how to get a bubblewrap working that has failed with stderr. sysctl holds the kernel's settings, as /proc/sys does.
func Remedy(sysctl fs.FS, stderr string) string {
	is := func(name, value string) bool {
		content, _ := fs.ReadFile(sysctl, name) // A kernel without the setting does not restrict by it.
		return strings.TrimSpace(string(content)) == value
	}
	switch {
	case is("kernel/apparmor_restrict_unprivileged_userns", "1") || apparmorErrors().MatchString(stderr):
		return "on Ubuntu 24.04 and later, AppArmor keeps it from making a user namespace; allow that for bubblewrap alone with: " +
			"sudo apt install apparmor-profiles && sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && " +
			"sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
	case is("user/max_user_namespaces", "0"):
		return "user namespaces are switched off; switch them on with: sudo sysctl user.max_user_namespaces=15000"
	}
	return "it needs version 0.8 or later and unprivileged user namespaces"
}
