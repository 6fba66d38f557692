package git

import (
	"testing"
)

func TestARemoteThatIsDownIsToldFromOneThatRefuses(t *testing.T) {
	const advice = "\nfatal: Could not read from remote repository.\n\nPlease make sure you have the correct access rights\nand the repository exists."
	for said, want := range map[string]bool{
		"ssh: connect to host example.invalid port 22: Connection timed out" + advice:                                                               true,
		"ssh: Could not resolve hostname example.invalid: Temporary failure in name resolution" + advice:                                            true,
		"fatal: unable to access 'https://example.invalid/r/': Could not resolve host: example.invalid":                                             true,
		"fatal: unable to access 'https://example.invalid/r/': The requested URL returned error: 503":                                               true,
		"fatal: unable to access 'https://example.invalid/r/': The requested URL returned error: 429":                                               true,
		"error: RPC failed; curl 52 Empty reply from server\nfatal: the remote end hung up unexpectedly":                                            true,
		"send-pack: unexpected disconnect while reading sideband packet":                                                                            true,
		"fatal: unable to access 'https://example.invalid/team/authentication/': Failed to connect to port 443":                                     true,
		"hook: 0 denied\n!\tabc:refs/heads/add-authentication\t[remote failure]\nerror: failed to push some refs to 'example.invalid:certificates'": true,
		"git@example.invalid: Permission denied (publickey)." + advice:                                                                              false,
		"ERROR: Repository not found." + advice:                                                                                                     false,
		"fatal: '/gone' does not appear to be a git repository" + advice:                                                                            false,
		"fatal: unable to access 'https://example.invalid/r/': The requested URL returned error: 403":                                               false,
		"error: RPC failed; HTTP 413 curl 22\nfatal: the remote end hung up unexpectedly":                                                           false,
		"!\tabc:refs/heads/main\t[remote rejected] (pre-receive hook declined)":                                                                     false,
		"the hook's tests say: dial tcp: connection refused\nerror: failed to push some refs to 'example.invalid'":                                  false,
	} {
		if got := IsUnreachable(&Error{Code: 128, Stderr: said}); got != want {
			t.Errorf("%q: got %t", said, got)
		}
	}
}
