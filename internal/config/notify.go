package config

// Notify says where notices go. An empty field is off.
type Notify struct {
	Command string
	// Webhook is a secret: whoever has the URL can post to it.
	Webhook string
}

func notifyKeys() []Key {
	return []Key{
		{Name: "notify.command", Help: "A shell command that is told when a run ends, pauses, waits on a usage limit or opens a decision", set: prose(func(c *Config) *string { return &c.Notify.Command })},
		{Name: "notify.webhook", Secret: true, Help: "A URL that gets the same notices as a JSON POST; never printed", set: address(func(c *Config) *string { return &c.Notify.Webhook })},
	}
}
