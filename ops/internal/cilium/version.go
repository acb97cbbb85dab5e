package cilium

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/report"
)

// tested has the oldest and the newest Kubernetes minor in each Cilium minor's own tests.
// Those of 1.17, 1.19 and 1.20 are from third parties' quotes of its documentation.
var tested = map[int][2]int{15: {26, 29}, 16: {27, 30}, 17: {29, 32}, 18: {30, 33}, 19: {32, 35}, 20: {33, 36}}

func isVersion(text string) bool {
	_, err := semver.StrictNewVersion(text)
	return err == nil
}

// older takes two versions that isVersion has passed.
func older(a, b string) bool { return semver.MustParse(a).LessThan(semver.MustParse(b)) }

var leadingNumbers = regexp.MustCompile(`^v?(\d+)\.(\d+)`)

// majorMinor reads the start of a version of Cilium, Kubernetes or Linux. Other text gives zeros.
func majorMinor(version string) (major, minor int) {
	if parts := leadingNumbers.FindStringSubmatch(version); parts != nil {
		major, _ = strconv.Atoi(parts[1])
		minor, _ = strconv.Atoi(parts[2])
	}
	return major, minor
}

func minor(version string) int {
	_, number := majorMinor(version)
	return number
}

func minorName(number int) string { return fmt.Sprintf("1.%d", number) }

// imageVersion is the tag of an image, without its v.
func imageVersion(image string) string {
	image, _, _ = strings.Cut(image[strings.LastIndex(image, "/")+1:], "@")
	_, tag, _ := strings.Cut(image, ":")
	return strings.TrimPrefix(tag, "v")
}

// untested explains a pairing that Cilium's makers do not test. Its chart accepts nearly any.
func untested(cilium, kubernetes string) (why, fix string) {
	switch bounds, known := tested[minor(cilium)]; {
	case !known || minor(kubernetes) == 0:
	case minor(kubernetes) > bounds[1]:
		return fmt.Sprintf("Cilium %s is tested only up to Kubernetes 1.%d, and the cluster's is %s", minorName(minor(cilium)), bounds[1], kubernetes),
			"take Cilium to " + minorName(oldestFor(minor(cilium), kubernetes)) + " or later, one minor at a time"
	case minor(kubernetes) < bounds[0]:
		return fmt.Sprintf("Cilium %s is tested only from Kubernetes 1.%d on, and the cluster's is %s", minorName(minor(cilium)), bounds[0], kubernetes),
			"upgrade Kubernetes first, or choose an older Cilium"
	}
	return "", ""
}

// oldestFor is the first Cilium minor, from the given one on, that is not known to be too old for a Kubernetes.
func oldestFor(from int, kubernetes string) int {
	for bounds, known := tested[from]; known && minor(kubernetes) > bounds[1]; bounds, known = tested[from] {
		from++
	}
	return from
}

// MarkRoute notes on the route of a k3s upgrade where the running Cilium falls behind. command spells its upgrade to a minor.
func MarkRoute(route []report.Hop, running string, command func(minor string) string, findings *finding.List) {
	at := minor(running)
	for i, hop := range route {
		needed := oldestFor(at, hop.Version)
		if needed == at {
			continue
		}
		next := "run `" + command(minorName(needed)) + "`"
		if i > 0 {
			next = "stop at " + route[i-1].Version + " with --to, and " + next
		}
		route[i].Before = "Cilium " + minorName(needed)
		findings.Add(report.Warning, "cilium-untested", "", "Cilium %s is tested only up to Kubernetes 1.%d, so it should be at %s before k3s goes to %s", minorName(at), tested[at][1], minorName(needed), hop.Version).
			Fix("%s first", next)
		at = needed
	}
}
