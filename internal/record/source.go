package record

import "github.com/belay-run/belay/internal/text"

// Source is where belay task import last saw a task. A later import knows the task by it.
type Source struct {
	// File is relative to the project if it lies inside, and empty for stdin.
	File text.Raw `json:"file"`
	// Tag tells apart the lists of a file that has several.
	Tag string `json:"tag,omitempty"`
	// ID is the file's own name for the task, such as T004. Title is the file's title, without that name.
	ID    string `json:"id,omitempty"`
	Title string `json:"title"`
	// Dropped says that the file no longer had the task, so its ID may have gone to another.
	Dropped bool `json:"dropped,omitempty"`
}
