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
	maxHostValues     = 500_000         // the same for all that is shown of one host
	bytesPerValue     = 4               // of a text that is shown
	maxSearchedBytes  = 64 << 10        // a longer result that may hold a secret is masked whole
	programTimeout    = 2 * time.Minute // for sops and a password script
)
