package k3s

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/k3deck/k3deck/ops/report"
)

// Targets looks up the inventory's version, the newest patch of this minor and of the next, and the two main channels.
func (c *Cluster) Targets(ctx context.Context, source Source) (report.Targets, error) {
	c.edges.Secrets.Add(source.secrets()...)
	running := c.serverVersion()
	if len(c.liveServers()) == 0 || running == "" {
		return report.Targets{}, c.whyNoServer()
	}
	targets := []report.Target{{Source: "inventory", Version: source.Version}}
	for _, channel := range []string{fmt.Sprint("v1.", minor(running)), fmt.Sprint("v1.", minor(running)+1), "stable", "latest"} {
		targets = append(targets, report.Target{Source: channel, Version: channel})
	}
	targets = slices.DeleteFunc(targets, func(t report.Target) bool { return t.Version == "" || source.airgapDir != "" && !isVersion(t.Version) })
	var all sync.WaitGroup
	for i := range targets {
		all.Go(func() {
			if target := &targets[i]; !isVersion(target.Version) {
				var err error
				if target.Version, err = (resolver{source, c.edges.Fetcher, c.liveServers()[0].relay()}).channel(ctx, target.Version); err != nil {
					target.Error = err.Error()
				}
			}
		})
	}
	all.Wait()
	return report.Targets{Running: running, Targets: targets}, nil
}
