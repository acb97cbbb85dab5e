// Package fields reads the keys of one of k3deck's own mappings in an inventory.
package fields

import (
	"cmp"

	"github.com/k3deck/k3deck/inventory"
)

// Reader remembers the first fault, so that a decoder need not stop at each key.
type Reader struct {
	inventory.Value
	Err error
}

// Of starts with a fault if the mapping has a key that is not known.
func Of(mapping inventory.Value, known ...string) *Reader {
	return &Reader{Value: mapping, Err: mapping.CheckKeys(known...)}
}

// Fail notes err, which may be nil.
func (r *Reader) Fail(err error) { r.Err = cmp.Or(r.Err, err) }

// Text is empty for a key that is not set.
func (r *Reader) Text(key string) string {
	text, err := r.Get(key).Text()
	r.Fail(err)
	return text
}

// Flag leaves on as it is if the key is not set.
func (r *Reader) Flag(key string, on *bool) {
	if r.Get(key).Defined() {
		var err error
		*on, err = r.Get(key).Bool()
		r.Fail(err)
	}
}

// Require notes a fault at the key, unless the condition holds.
func (r *Reader) Require(holds bool, key, fix, fault string) {
	if !holds {
		r.Fail(r.Get(key).Errorf(fix, "%s", fault))
	}
}
