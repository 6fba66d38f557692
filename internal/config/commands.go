package config

import "strings"

// HoldsCommand reports whether a setting's value is or has a shell command. People put keys into those.
func (n Name) HoldsCommand() bool {
	return n == Command || n == ReviewReviewers || n == "workspace.setup" || strings.HasSuffix(string(n), ".command")
}

// Commands lists the values of the settings that hold a shell command, and each reviewer's.
func (c *Config) Commands() (commands []string) {
	for name, value := range c.values {
		if name.HoldsCommand() {
			commands = append(commands, value.Value)
		}
	}
	for _, reviewer := range c.Review.Reviewers {
		commands = append(commands, reviewer.Command)
	}
	return commands
}
