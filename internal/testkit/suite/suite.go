// Package suite divides the tests between make test and make test-full, which builds them with -tags full.
// A test is in both unless it says otherwise.
package suite

// FullOnly skips the test, except in the full suite. It takes a testing.TB or a story's testscript.Env.T().
func FullOnly(t interface{ Skip(...any) }) {
	if !Full {
		t.Skip("skipped: make test-full runs this test, and so does go test -tags full")
	}
}

// Pick returns the value for the suite that is running, such as a number of seeds or a list of cases.
func Pick[T any](quick, full T) T {
	if Full {
		return full
	}
	return quick
}
