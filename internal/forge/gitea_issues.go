package forge

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"code.gitea.io/sdk/gitea"
)

func (g *giteaAPI) Labelled(ctx context.Context, label string) ([]Listed, error) {
	sdk, err := g.sdk(ctx)
	if err != nil {
		return nil, err
	}
	filter := gitea.ListIssueOption{State: gitea.StateOpen, Type: gitea.IssueTypeIssue, Labels: []string{label}}
	return allPages(func(number int) ([]Listed, bool, error) {
		filter.ListOptions = giteaPage(number)
		asked := time.Now()
		issues, response, err := sdk.ListRepoIssues(g.owner, g.name, filter)
		if err != nil {
			return nil, false, err
		}
		page := newListing(response.Header, asked)
		var listed []Listed
		for _, issue := range issues {
			// Gitea lists every issue if the repository has no such label.
			labels := giteaLabels(issue.Labels)
			if slices.Contains(labels, label) {
				listed = append(listed, page.entry(Number(issue.Index), issue.Updated, issue.Title, issue.Body, labels, issue.Comments))
			}
		}
		return listed, response.NextPage != 0, nil
	})
}

func giteaLabels(labels []*gitea.Label) []string {
	var names []string
	for _, label := range labels {
		names = append(names, label.Name)
	}
	return names
}

// Issue reads the events before the text, so the text is no older than the label.
func (g *giteaAPI) Issue(ctx context.Context, number Number, label string) (Issue, error) {
	labelled, edits, err := g.issueEvents(ctx, number, label)
	if err != nil {
		return Issue{}, err
	}
	sdk, err := g.sdk(ctx)
	if err != nil {
		return Issue{}, err
	}
	issue, _, err := sdk.GetIssue(g.owner, g.name, int64(number))
	if err != nil {
		return Issue{}, err
	}
	author := giteaLogin(issue.Poster)
	// An edit of the body leaves no event, and a later comment would cover its time.
	if issue.Updated.After(labelled.at) {
		edits = append(edits, event{by: author, at: issue.Updated})
	}
	return Issue{
		Number: number, URL: issue.HTMLURL, Title: issue.Title, Body: issue.Body,
		Author: author, LabelledBy: labelled.by, Editors: editorsSince(labelled, edits),
	}, nil
}

// giteaEvent is an entry of an issue's timeline. The library's type takes its label for a list.
type giteaEvent struct {
	Type    string
	User    *gitea.User
	Created time.Time `json:"created_at"`
	Label   struct{ Name string }
	// Body is "1" if the label was given, and "" if it was taken away.
	Body string
}

// issueEvents returns the giving of the label, which is zero if it has been taken away since, and the changes of the title.
func (g *giteaAPI) issueEvents(ctx context.Context, number Number, label string) (labelled event, renames []event, err error) {
	events, err := allPages(func(page int) ([]giteaEvent, bool, error) {
		var events []giteaEvent
		_, err := g.call(ctx, http.MethodGet, fmt.Sprintf("/issues/%d/timeline?page=%d&limit=%d", number, page, giteaPageSize), nil, &events)
		// The timeline names no next page, and hidden events make a page short.
		return events, len(events) > 0, err
	})
	if err != nil {
		return event{}, nil, err
	}
	for _, each := range events {
		happened := event{by: giteaLogin(each.User), at: each.Created}
		isLabel := each.Type == "label" && each.Label.Name == label
		switch {
		case isLabel && each.Body == "1":
			labelled = happened
		case isLabel:
			labelled = event{}
		case each.Type == "change_title":
			renames = append(renames, happened)
		}
	}
	return labelled, renames, nil
}
