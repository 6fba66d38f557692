package forge

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"
)

// maxPages ends a list that a faulty server would go on with forever.
const maxPages = 1000

// allPages reads pages from the first, until read says that there are no more.
func allPages[T any](read func(page int) (items []T, more bool, err error)) ([]T, error) {
	var all []T
	for page := 1; page <= maxPages; page++ {
		items, more, err := read(page)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if !more {
			return all, nil
		}
	}
	return nil, fmt.Errorf("the list has more than %d pages", maxPages)
}

// listing is one page of issues or pull requests.
type listing struct {
	// read is no later than when the forge has read them, by its own clock.
	read time.Time
}

// newListing takes the header of an answer that has just come, and the time of its request.
func newListing(header http.Header, asked time.Time) listing {
	return listing{read: serverTime(header).Add(-time.Since(asked))}
}

// entry makes a version from the time of the last change and from other facts that the list has.
// If that second was not over, a further change might leave them all the same, so the version is one that never comes again.
func (l listing) entry(number Number, updated time.Time, facts ...any) Listed {
	if l.read.Before(updated.Add(time.Second)) {
		return Listed{Number: number, Version: "recent-" + rand.Text()}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %#v", updated.Unix(), facts))
	return Listed{Number: number, Version: fmt.Sprintf("%x", sum[:12])}
}
