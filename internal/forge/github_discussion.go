package forge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/google/go-github/v93/github"
)

// nodeID names a thing in GraphQL.
type nodeID string

// githubComment is a comment as REST has it, without its editor.
type githubComment struct {
	dated
	node nodeID
}

func (g *githubAPI) Discussion(ctx context.Context, number Number) (Discussion, error) {
	conversation, err := g.conversation(ctx, number)
	if err != nil {
		return Discussion{}, err
	}
	reviews, err := collect(g.rest.PullRequests.ListReviewsIter(ctx, g.owner, g.name, int(number), new(fullPages())))
	if err != nil {
		return Discussion{}, err
	}
	onLines, err := g.lineComments(ctx, number, reviews)
	if err != nil {
		return Discussion{}, err
	}
	texts, objects := readGitHubReviews(reviews)
	found := slices.Concat(conversation, texts, onLines)
	editors, err := g.commentEditors(ctx, found)
	if err != nil {
		return Discussion{}, err
	}
	var comments []dated
	for _, each := range found {
		each.Editor = editors[each.node]
		comments = append(comments, each.dated)
	}
	return newDiscussion(comments, objects), nil
}

func (g *githubAPI) conversation(ctx context.Context, number Number) ([]githubComment, error) {
	options := &github.IssueListCommentsOptions{ListOptions: fullPages()}
	listed, err := collect(g.rest.Issues.ListCommentsIter(ctx, g.owner, g.name, int(number), options))
	if err != nil {
		return nil, err
	}
	var comments []githubComment
	for _, each := range listed {
		comment := Comment{ID: inConversation.id(each.GetID()), Author: login(each.GetUser().GetLogin()), Body: each.GetBody(), URL: each.GetHTMLURL()}
		comments = append(comments, githubComment{dated{comment, each.GetCreatedAt().Time}, nodeID(each.GetNodeID())})
	}
	return comments, nil
}

// readGitHubReviews leaves out the text of a dismissed review, since GitHub no longer says whether it approved.
func readGitHubReviews(reviews []*github.PullRequestReview) ([]githubComment, verdicts) {
	var texts []githubComment
	objects := verdicts{}
	for _, review := range reviews {
		author := login(review.GetUser().GetLogin())
		state := review.GetState()
		if state != "PENDING" && state != "COMMENTED" {
			objects[author] = state == "CHANGES_REQUESTED"
		}
		if state != "PENDING" && state != "DISMISSED" && review.GetBody() != "" {
			comment := Comment{ID: ofReview.id(review.GetID()), Author: author, Body: review.GetBody(), URL: review.GetHTMLURL(), Approves: state == "APPROVED"}
			texts = append(texts, githubComment{dated{comment, review.GetSubmittedAt().Time}, nodeID(review.GetNodeID())})
		}
	}
	return texts, objects
}

// lineComments names a thread by the id of its first comment.
func (g *githubAPI) lineComments(ctx context.Context, number Number, reviews []*github.PullRequestReview) ([]githubComment, error) {
	options := &github.PullRequestListCommentsOptions{ListOptions: fullPages()}
	listed, err := collect(g.rest.PullRequests.ListCommentsIter(ctx, g.owner, g.name, int(number), options))
	if err != nil || len(listed) == 0 {
		return nil, err
	}
	resolved, err := g.resolvedThreads(ctx, number)
	if err != nil {
		return nil, err
	}
	drafts := map[int64]bool{}
	for _, review := range reviews {
		drafts[review.GetID()] = review.GetState() == "PENDING"
	}
	var comments []githubComment
	for _, each := range listed {
		if drafts[each.GetPullRequestReviewID()] {
			continue
		}
		thread := strconv.FormatInt(cmp.Or(each.GetInReplyTo(), each.GetID()), 10)
		comment := Comment{
			ID: onLine.id(each.GetID()), Author: login(each.GetUser().GetLogin()), Body: each.GetBody(), URL: each.GetHTMLURL(),
			// A comment whose line has changed has only the original one.
			Path: each.GetPath(), Line: cmp.Or(each.GetLine(), each.GetOriginalLine()),
			Thread: thread, Resolved: resolved[thread],
		}
		comments = append(comments, githubComment{dated{comment, each.GetCreatedAt().Time}, nodeID(each.GetNodeID())})
	}
	return comments, nil
}

func (g *githubAPI) Reply(ctx context.Context, number Number, to Comment, body string) error {
	if to.Thread == "" {
		_, _, err := g.rest.Issues.CreateComment(ctx, g.owner, g.name, int(number), github.IssueCommentRequest{Body: body})
		return err
	}
	first, err := strconv.ParseInt(to.Thread, 10, 64)
	if err != nil {
		return fmt.Errorf("read the comment's thread: %w", err)
	}
	// The library replies through the call for a new comment, and leaves out fields that GitHub's description requires there.
	path := fmt.Sprintf("repos/%s/%s/pulls/%d/comments/%d/replies", g.owner, g.name, number, first)
	request, err := g.rest.NewRequest(ctx, "POST", path, map[string]string{"body": body})
	if err != nil {
		return err
	}
	_, err = g.rest.Do(request, nil)
	return err
}
