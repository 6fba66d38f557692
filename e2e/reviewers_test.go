package e2e

import "testing"

func TestReviewers(t *testing.T) { tell(t, "testdata/reviewers") }
