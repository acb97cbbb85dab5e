package k3s

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
)

// The k3sN suffix orders releases, although semantic versioning ignores it.
var versionPattern = regexp.MustCompile(`^v(\d+)\.(\d+)\.(\d+)(?:-rc\.?(\d+))?\+k3s(\d+)$`)

func isVersion(text string) bool { return versionPattern.MatchString(text) }

func compareVersions(a, b string) int { return slices.Compare(versionNumbers(a), versionNumbers(b)) }

func versionNumbers(version string) []int {
	parts := versionPattern.FindStringSubmatch(version)
	if parts == nil {
		return nil
	}
	parts[4] = cmp.Or(parts[4], "999999") // a release comes after its candidates
	var numbers []int
	for _, part := range parts[1:] {
		number, _ := strconv.Atoi(part)
		numbers = append(numbers, number)
	}
	return numbers
}
