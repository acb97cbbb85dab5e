package awx

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strconv"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/report"
)

var (
	majorInName = regexp.MustCompile(`postgres(?:ql)?-(\d\d)\b[^/]*$`)
	// A date, which is the usual tag where the name has the version, does not match.
	majorInTag = regexp.MustCompile(`^v?(\d\d)(?:[.-]|$)`)
)

func number(pattern *regexp.Regexp, text string) (n int) {
	if match := pattern.FindStringSubmatch(text); match != nil {
		n, _ = strconv.Atoi(match[1])
	}
	return n
}

// namedMajor is PostgreSQL's major version, or 0 if the reference does not say.
func namedMajor(ref registry.Ref) int {
	return cmp.Or(number(majorInName, ref.Repository), number(majorInTag, ref.Tag))
}

func checkPostgresMajor(i *image, findings *finding.List) {
	if i == nil {
		return
	}
	if ours, operators := namedMajor(i.declared), i.object.defaults().postgres; ours != 0 && operators != 0 && ours != operators {
		i.add(findings, report.Warning, "postgres-major", "is PostgreSQL %d, while the operator is made for %d; neither can open the other's data", ours, operators).
			Fix("keep to the operator's version, unless the database was made by %d", ours)
	}
}

// major asks the image itself where the name does not say. A tag beside a digest may lie, so then it does not count.
func (p pinning) major(ctx context.Context, ref registry.Ref) (int, error) {
	if named := number(majorInName, ref.Repository); named != 0 {
		return named, nil
	}
	env, err := p.client.Env(ctx, ref)
	if major := cmp.Or(number(majorInTag, cmp.Or(env["PG_MAJOR"], env["POSTGRESQL_VERSION"], env["PG_VERSION"])), namedMajor(ref)); major != 0 {
		return major, nil
	}
	return 0, cmp.Or(err, errors.New("neither its name nor its environment says"))
}

const (
	outage   = "applying that to a running AWX means an outage: the operator stops web and task, and restarts PostgreSQL"
	whenIdle = "apply it when no job runs"
)

// guardPostgres warns of the outage that any new reference brings, and refuses another major version.
func (p pinning) guardPostgres(ctx context.Context, i *image, findings *finding.List) {
	from := i.declared
	if live := i.inCluster; live != nil && len(live.Rendered) > 0 {
		if from, _ = registry.Parse(live.Rendered[0]); sameImage(from.String(), i.pinned.String()) {
			return
		}
		if from.Digest == "" && len(live.RunningDigests) == 1 {
			from.Digest = live.RunningDigests[0]
		}
	} else if !i.changes() {
		return
	}
	if i.Role == rolePostgres && (!p.applying || i.inCluster != nil) {
		i.add(findings, report.Warning, "postgres-outage", "changes, and %s", outage).Fix(whenIdle)
	}
	if from.Digest != "" && from.Digest == i.pinned.Digest {
		return
	}
	// A tag that floats says nothing of what it named when the database was made.
	have := cmp.Or(namedMajor(from), i.object.defaults().postgres)
	if from.Digest != "" {
		if major, err := p.major(ctx, from); err == nil {
			have = major
		}
	}
	switch want, err := p.major(ctx, i.pinned); {
	case err != nil || have == 0:
		i.add(findings, report.Error, "postgres-major", "may cross a major version: that of %s cannot be compared with that of %s", short(i.pinned.String()), short(from.String())).
			Fix("use a repository or a tag that names the major version")
	case want != have:
		i.add(findings, report.Error, "postgres-major", "would go from PostgreSQL %d to %d, which cannot open its data", have, want).
			Fix("keep to an image of %d; to move, restore an AWXBackup into a new instance", have)
	}
}
