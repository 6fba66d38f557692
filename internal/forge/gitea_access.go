package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"code.gitea.io/sdk/gitea"
)

// MayWrite may need three sources. Gitea tells the permission of another only to an administrator,
// and leaves out of it what a team may do in single parts of a repository, such as its code.
func (g *giteaAPI) MayWrite(ctx context.Context, who Login) (bool, error) {
	sdk, err := g.sdk(ctx)
	if err != nil {
		return false, err
	}
	level, response, err := sdk.CollaboratorPermission(g.owner, g.name, string(who))
	if giteaStatus(response) == http.StatusNotFound {
		// There is no such user, unless it is the repository that cannot be seen.
		_, err := g.repo(ctx)
		return false, err
	}
	if err != nil && giteaStatus(response) != http.StatusForbidden {
		return false, err
	}
	told := level != nil
	if told {
		may, err := permitsWriting(string(level.Permission))
		if may || err != nil {
			return may, err
		}
	}

	// All who may write can be assigned an issue. In a user's repository nobody else can, and in an organization's some readers can.
	assignees, _, err := sdk.GetAssignees(g.owner, g.name)
	if err != nil || !hasUser(assignees, who) {
		return false, err
	}
	if ownedByUser := hasUser(assignees, login(g.owner)); ownedByUser {
		return !told, nil
	}

	may, err := g.isInWritingTeam(sdk, who)
	if may || told || err != nil {
		return may, err
	}
	return false, fmt.Errorf("it does not say; make the token's account an administrator of %s/%s", g.owner, g.name)
}

func hasUser(users []*gitea.User, who Login) bool {
	return slices.ContainsFunc(users, func(user *gitea.User) bool { return giteaLogin(user) == who })
}

// isInWritingTeam looks in the teams that may write code. It leaves out those of administrators, whose permission shows it.
func (g *giteaAPI) isInWritingTeam(sdk *gitea.Client, who Login) (bool, error) {
	teams, _, err := sdk.GetRepoTeams(g.owner, g.name)
	if err != nil {
		return false, err
	}
	var unread error
	for _, team := range teams {
		if team.UnitsMap["repo.code"] != "write" {
			continue
		}
		members, err := allPages(func(page int) ([]*gitea.User, bool, error) {
			members, _, err := sdk.ListTeamMembers(team.ID, gitea.ListTeamMembersOptions{ListOptions: giteaPage(page)})
			return members, len(members) > 0, err
		})
		if hasUser(members, who) {
			return true, nil
		}
		if err != nil {
			unread = errors.Join(unread, fmt.Errorf("list the team %s, which takes a place in it and the scope read:organization: %w", team.Name, err))
		}
	}
	return false, unread
}
