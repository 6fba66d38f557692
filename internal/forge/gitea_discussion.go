package forge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"code.gitea.io/sdk/gitea"
)

func (g *giteaAPI) Discussion(ctx context.Context, number Number) (Discussion, error) {
	sdk, err := g.sdk(ctx)
	if err != nil {
		return Discussion{}, err
	}
	// This list is not paged.
	conversation, _, err := sdk.ListIssueComments(g.owner, g.name, int64(number), gitea.ListIssueCommentOptions{ListOptions: gitea.ListOptions{Page: -1}})
	if err != nil {
		return Discussion{}, err
	}
	var comments []dated
	for _, each := range conversation {
		comment := Comment{ID: inConversation.id(each.ID), Author: giteaLogin(each.Poster), Body: each.Body, URL: each.HTMLURL}
		comments = append(comments, dated{comment, each.Created})
	}
	reviews, err := g.reviews(sdk, number)
	if err != nil {
		return Discussion{}, err
	}
	objects := verdicts{}
	for _, review := range reviews {
		if review.State == gitea.ReviewStatePending || review.State == gitea.ReviewStateRequestReview {
			continue
		}
		if review.State != gitea.ReviewStateComment {
			objects[giteaLogin(review.Reviewer)] = review.State == gitea.ReviewStateRequestChanges && !review.Dismissed
		}
		said, err := g.reviewComments(sdk, number, review)
		if err != nil {
			return Discussion{}, err
		}
		comments = append(comments, said...)
	}
	return newDiscussion(comments, objects), nil
}

// reviews lists them oldest first.
func (g *giteaAPI) reviews(sdk *gitea.Client, number Number) ([]*gitea.PullReview, error) {
	reviews, err := allPages(func(page int) ([]*gitea.PullReview, bool, error) {
		reviews, _, err := sdk.ListPullReviews(g.owner, g.name, int64(number), gitea.ListPullReviewsOptions{ListOptions: giteaPage(page)})
		// This list names no next page, and the drafts of others make a page short.
		return reviews, len(reviews) > 0, err
	})
	slices.SortFunc(reviews, func(a, b *gitea.PullReview) int { return cmp.Compare(a.ID, b.ID) })
	return reviews, err
}

// reviewComments returns the text of a review, and its comments on lines with the replies that people have made to them.
func (g *giteaAPI) reviewComments(sdk *gitea.Client, number Number, review *gitea.PullReview) ([]dated, error) {
	var comments []dated
	if review.Body != "" {
		comment := Comment{
			ID: ofReview.id(review.ID), Author: giteaLogin(review.Reviewer), Body: review.Body, URL: review.HTMLURL,
			Approves: review.State == gitea.ReviewStateApproved,
		}
		comments = append(comments, dated{comment, review.Submitted})
	}
	// CodeCommentsCount is no shortcut: it leaves out the comments whose lines have changed.
	onLines, _, err := sdk.ListPullReviewComments(g.owner, g.name, int64(number), review.ID)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(onLines, func(a, b *gitea.PullReviewComment) int { return cmp.Compare(a.ID, b.ID) })
	// Gitea marks only one comment of a resolved thread.
	resolved := map[string]bool{}
	for _, each := range onLines {
		if each.Resolver != nil {
			resolved[giteaThread(each)] = true
		}
	}
	for _, each := range onLines {
		thread := giteaThread(each)
		comment := Comment{
			ID: onLine.id(each.ID), Author: giteaLogin(each.Reviewer), Body: each.Body, URL: each.HTMLURL,
			Path: each.Path, Line: int(cmp.Or(each.LineNum, each.OldLineNum)), Thread: thread, Resolved: resolved[thread],
		}
		comments = append(comments, dated{comment, each.Created})
	}
	return comments, nil
}

// giteaThread names a thread as LINE:PATH, by which Gitea groups comments. A line of the old side is negative.
func giteaThread(comment *gitea.PullReviewComment) string {
	return fmt.Sprintf("%d:%s", int64(comment.LineNum)-int64(comment.OldLineNum), comment.Path)
}

// Reply answers on a line with a review of one comment on the same line, since most versions have no call for a reply.
func (g *giteaAPI) Reply(ctx context.Context, number Number, to Comment, body string) error {
	sdk, err := g.sdk(ctx)
	if err != nil {
		return err
	}
	inThread := to.Thread != ""
	if inThread {
		reviews, err := g.reviews(sdk, number)
		if err != nil {
			return err
		}
		// A new review would publish the draft that the token's owner is writing.
		inThread = !slices.ContainsFunc(reviews, func(review *gitea.PullReview) bool { return review.State == gitea.ReviewStatePending })
	}
	if !inThread {
		_, _, err := sdk.CreateIssueComment(g.owner, g.name, int64(number), gitea.CreateIssueCommentOption{Body: body})
		return err
	}
	digits, path, _ := strings.Cut(to.Thread, ":")
	line, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return fmt.Errorf("read the comment's thread: %w", err)
	}
	comment := gitea.CreatePullReviewComment{Path: path, Body: body, NewLineNum: max(line, 0), OldLineNum: max(-line, 0)}
	review := gitea.CreatePullReviewOptions{State: gitea.ReviewStateComment, Comments: []gitea.CreatePullReviewComment{comment}}
	_, _, err = sdk.CreatePullReview(g.owner, g.name, int64(number), review)
	return err
}
