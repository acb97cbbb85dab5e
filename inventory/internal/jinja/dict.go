package jinja

import "slices"

// Mapping is a mapping whose values may be worked out on demand.
type Mapping interface {
	Get(key string) (value any, found bool, err error)
	Keys() ([]string, error)
}

// Dict is a Mapping that keeps its keys in the order they were first set.
type Dict struct {
	keys   []string
	values map[string]any
}

// NewDict returns an empty Dict.
func NewDict() *Dict { return &Dict{values: map[string]any{}} }

// Set stores a value. A key that exists keeps its place.
func (d *Dict) Set(key string, value any) {
	if _, found := d.values[key]; !found {
		d.keys = append(d.keys, key)
	}
	d.values[key] = value
}

// Get returns the value of a key. The error is always nil.
func (d *Dict) Get(key string) (value any, found bool, err error) {
	value, found = d.values[key]
	return value, found, nil
}

// Keys returns the keys in order. The error is always nil.
func (d *Dict) Keys() ([]string, error) { return slices.Clone(d.keys), nil }
