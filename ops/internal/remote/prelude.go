package remote

import _ "embed"

// Prelude is the shell text that runs before every script.
//
//go:embed prelude.sh
var Prelude string
