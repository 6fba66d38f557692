package bwrap

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestTheRemedyNamesWhatStopsBubblewrap(t *testing.T) {
	set := func(name, value string) fstest.MapFS { return fstest.MapFS{name: {Data: []byte(value + "\n")}} }
	for _, tt := range []struct {
		sysctl       fstest.MapFS
		stderr, want string
	}{
		{set("kernel/apparmor_restrict_unprivileged_userns", "1"), "bwrap: something new", "apparmor_parser"},
		{nil, "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "AppArmor"},
		{set("user/max_user_namespaces", "0"), "bwrap: Creating new namespace failed", "sysctl user.max_user_namespaces"},
		{set("kernel/apparmor_restrict_unprivileged_userns", "0"), "bwrap: Unknown option --disable-userns", "version 0.8"},
	} {
		if got := Remedy(tt.sysctl, tt.stderr); !strings.Contains(got, tt.want) {
			t.Errorf("%s: %s", tt.stderr, got)
		}
	}
}
