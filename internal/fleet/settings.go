package fleet

import "github.com/belay-run/belay/internal/text"

// ReproductionQueue is the queue of reproductions that goes with one of tasks.
func ReproductionQueue(queue string) string { return queue + "-reproduce" }

// ShownURL is a blob store's URL as a word of a command line.
func ShownURL(value string) string { return text.ShellLine([]string{value}) }
