package config

import (
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Guards is the settings of the checks that every task and every push pass.
type Guards struct {
	Off []task.Guard
	// Protected are the paths that no task may change, and Tests more paths that count as tests.
	Protected, Tests text.Globs
}

func (c *Config) guardKeys() []Key {
	return []Key{
		{Name: "guards.protected", List: true, Help: "Patterns of the paths that a task may not change", set: globs(&c.Guards.Protected)},
		{Name: "guards.tests", List: true, Help: "Patterns of more paths that are tests, or that the check runs", set: globs(&c.Guards.Tests)},
		{Name: "guards.off", List: true, Help: "The guards to switch off: " + task.JoinGuards(task.AllGuards(), ", "), set: c.setGuardsOff},
	}
}

func (c *Config) setGuardsOff(value string) (_ string, err error) {
	c.Guards.Off, err = task.ParseGuards(value)
	return task.JoinGuards(c.Guards.Off, ","), err
}

func globs(field *text.Globs) setter {
	return func(value string) (_ string, err error) {
		*field, err = text.ParseGlobs(value)
		return field.String(), err
	}
}
