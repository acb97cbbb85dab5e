// Package docs holds the part of the manual that the program prints.
package docs

import _ "embed"

// Schema is the JSON Schema of k3deck's variables.
//
//go:embed k3deck.schema.json
var Schema string
