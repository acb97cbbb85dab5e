package ansible

import "time"

// Limits lie far above real use. They bound the time and memory that a
// damaged or hostile file can cost.
const (
	maxFileBytes     = 8 << 20
	maxFileItems     = 300_000   // separators in one file; see checkDensity
	maxNesting       = 100       // of values, of groups and of directories
	maxAliasedValues = 1_000_000 // values that aliases add to one file
	maxHosts         = 100_000   // in one range, and in one inventory
	maxAssignments   = 1_000_000 // memberships and inline variables, with ranges expanded
	maxGroups        = 20_000
	maxNameBytes     = 255

	maxTemplateDepth  = 100             // variables that refer to variables
	maxTemplateValues = 100_000         // handed to or taken from templates, for one read
	programTimeout    = 2 * time.Minute // for sops and a password script
)
