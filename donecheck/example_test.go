package donecheck_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/belay-run/belay/donecheck"
)

// An agent commits one file, forgets another, and leaves the user's notes alone.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	sh := func(script string) {
		if out, err := exec.Command("sh", "-ec", `cd "$0"; `+script, dir).CombinedOutput(); err != nil {
			log.Fatalf("%v: %s", err, out)
		}
	}
	defer sh(`rm -rf "$0"`)
	sh("git init; echo mine >notes.txt")

	baseline, err := donecheck.Take(ctx, dir, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, turn := range []string{
		"touch parser.go parser_test.go; git add parser.go; git commit -m 'Add the parser'",
		"git add parser_test.go; git commit -m 'Test the parser'",
	} {
		sh(turn)
		report, err := donecheck.Check(ctx, baseline, donecheck.Options{})
		if err != nil {
			log.Fatal(err)
		}
		if report.Outstanding() {
			fmt.Println("not done:", report.Summary())
		} else {
			fmt.Println("done in", report.CommitCount, "commits")
		}
	}
	// Output:
	// not done: 1 uncommitted path (parser_test.go)
	// done in 2 commits
}
