package policy

import (
	"slices"
	"strings"
	"testing"
)

// FuzzFile checks that a file which is accepted allows no host that it does not name, and no privileged local port.
func FuzzFile(f *testing.F) {
	f.Add("image: debian:12\nengine: podman\nenv: [A, B=c]\nnetwork: {allow: [localhost:5432, '*.example.com'], registries: never}\n")
	f.Add("limits:\n  memory: 1GiB\n  processes: 10\n  time: 1h\nbranches:\n- 1.10\nmounts: [/opt]\nnetwork:\n  allow:\n    - https://Example.org:8443/x\n")
	f.Fuzz(func(t *testing.T, content string) {
		var p Policy
		if p.parse(content) != nil {
			return
		}
		for _, host := range p.Network.Allow {
			if again, err := ParseHost(host.Address()); host.Port != 0 && (err != nil || again != host) {
				t.Errorf("%+v comes back as %+v, %v", host, again, err)
			}
			if host.Covers(Host{Loopback, 22}) || host.Covers(Host{Loopback, 80}) {
				t.Errorf("%+v opens a privileged local port", host)
			}
			if host.Covers(Host{"never-named.invalid", 443}) && !strings.Contains(strings.ToLower(content), "invalid") {
				t.Errorf("%+v covers a host that the file does not name", host)
			}
		}
		if slices.Contains(p.Branches, "") || slices.Contains(p.Env, "HOME") || strings.HasPrefix(p.Image, "-") {
			t.Errorf("accepted %+v", p)
		}
	})
}
