package forge

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v93/github"
)

func (g *githubAPI) Labelled(ctx context.Context, label string) ([]Listed, error) {
	filter := &github.IssueListByRepoOptions{State: "open", Labels: []string{label}, ListOptions: fullPages()}
	return allPages(func(int) ([]Listed, bool, error) {
		asked := time.Now()
		issues, response, err := g.rest.Issues.ListByRepo(ctx, g.owner, g.name, filter)
		if err != nil {
			return nil, false, err
		}
		page := newListing(response.Header, asked)
		var listed []Listed
		for _, issue := range issues {
			labels := githubLabels(issue.Labels)
			if !issue.IsPullRequest() && slices.Contains(labels, strings.ToLower(label)) {
				listed = append(listed, page.entry(Number(issue.GetNumber()), issue.GetUpdatedAt().Time,
					issue.GetTitle(), issue.GetBody(), labels, issue.GetComments()))
			}
		}
		// This list is paged by number, by cursor, or by both.
		filter.ListOptions.Page = response.NextPage
		filter.After = response.After
		return listed, response.NextPage != 0 || response.After != "", nil
	})
}

// githubLabels returns names in lower case, as GitHub makes no difference.
func githubLabels(labels []*github.Label) []string {
	var names []string
	for _, label := range labels {
		names = append(names, strings.ToLower(label.GetName()))
	}
	return names
}

// Issue reads the label, then the text, then the edits. So the text is no older than the label, and no edit in it is missed.
func (g *githubAPI) Issue(ctx context.Context, number Number, label string) (Issue, error) {
	labelled, _, err := g.issueEvents(ctx, number, label)
	if err != nil {
		return Issue{}, err
	}
	issue, _, err := g.rest.Issues.Get(ctx, g.owner, g.name, int(number))
	if err != nil {
		return Issue{}, err
	}
	_, renames, err := g.issueEvents(ctx, number, label)
	if err != nil {
		return Issue{}, err
	}
	edits, err := g.bodyEdits(ctx, number)
	if err != nil {
		return Issue{}, err
	}
	return Issue{
		Number: number, URL: issue.GetHTMLURL(), Title: issue.GetTitle(), Body: issue.GetBody(),
		Author:     login(issue.GetUser().GetLogin()),
		LabelledBy: labelled.by,
		Editors:    editorsSince(labelled, slices.Concat(renames, edits)),
	}, nil
}

// issueEvents returns the giving of the label, which is zero if it has been taken away since, and the changes of the title.
func (g *githubAPI) issueEvents(ctx context.Context, number Number, label string) (labelled event, renames []event, err error) {
	events, err := collect(g.rest.Issues.ListIssueEventsIter(ctx, g.owner, g.name, int(number), new(fullPages())))
	if err != nil {
		return event{}, nil, err
	}
	for _, each := range events {
		happened := event{by: login(each.GetActor().GetLogin()), at: each.GetCreatedAt().Time}
		isLabel := strings.EqualFold(each.GetLabel().GetName(), label)
		switch {
		case each.GetEvent() == "labeled" && isLabel:
			labelled = happened
		case each.GetEvent() == "unlabeled" && isLabel:
			labelled = event{}
		case each.GetEvent() == "renamed":
			renames = append(renames, happened)
		}
	}
	return labelled, renames, nil
}
