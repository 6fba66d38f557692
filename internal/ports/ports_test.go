package ports

import (
	"testing"
)

func TestARangeIsNobodyElses(t *testing.T) {
	reserve := func() (Range, func() error) {
		r, release, err := Reserve(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = release() })
		return r, release
	}
	first, release := reserve()
	server, err := listen(t.Context(), int(first)+3)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Close() }()
	second, _ := reserve()
	if err := release(); err != nil {
		t.Fatal(err)
	}
	// The first is no longer held, but a server is still in it.
	if third, _ := reserve(); first == second || third == first || third == second {
		t.Errorf("the ranges %s, %s and %s", first, second, third)
	}
}
