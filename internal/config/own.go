package config

import (
	"cmp"
	"maps"
	"slices"
)

// WithOwn applies a task's own settings.
func (c *Config) WithOwn(own map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(own)) {
		key, err := Find(Name(name))
		if err == nil {
			err = c.apply(key, cmp.Or(own[name], key.Default), FromStore)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
