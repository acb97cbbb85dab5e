package helm

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"

	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/remote"
)

// Charts fetches the charts of one plan, each once. Nothing is written to disk.
type Charts struct {
	Transport http.RoundTripper
	// Relay, if set, connects from a server to what this machine cannot reach.
	Relay remote.Dial

	indexes memo[index]
	charts  memo[*Chart]
}

// memo remembers what succeeded.
type memo[T any] struct{ results sync.Map }

func (m *memo[T]) get(key Source, compute func() (T, error)) (T, error) {
	once, _ := m.results.LoadOrStore(key, sync.OnceValues(compute))
	result, err := once.(func() (T, error))()
	if err != nil {
		m.results.Delete(key)
	}
	return result, err
}

// Load returns the newest chart that the source admits.
func (c *Charts) Load(ctx context.Context, source Source) (*Chart, error) {
	return c.charts.get(source, func() (*Chart, error) {
		loaded, err := c.load(ctx, source)
		if err == nil && !source.admits(loaded.Version) {
			err = fmt.Errorf("the chart %s is at version %s, not %s; correct version, or leave it out", source.Chart, loaded.Version, source.Version)
		}
		return loaded, err
	})
}

func (c *Charts) load(ctx context.Context, source Source) (*Chart, error) {
	if source.Repository == "" && !strings.Contains(source.Chart, "://") {
		return chartFromPath(source.Chart, localfile.Resolve(source.Chart, source.dir))
	}
	if source.Repository == "" {
		return c.download(ctx, source, source.Chart, "")
	}
	oci := strings.HasPrefix(source.Repository, "oci://")
	if oci && source.exact() {
		return c.pull(ctx, source, source.Version)
	}
	offers, err := c.offers(ctx, source)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(offers, func(o offer) bool { return o.Version == source.Version })
	if i < 0 {
		i = slices.IndexFunc(offers, func(o offer) bool { return source.At(cmp.Or(source.Version, "*")).admits(o.Version) })
	}
	switch {
	case i < 0:
		return nil, fmt.Errorf("%s has no version %s of the chart %s; its newest are %s", source.Repository, cmp.Or(source.Version, "but pre-releases"), source.Chart, strings.Join(versionsOf(offers[:min(3, len(offers))]), ", "))
	case oci:
		return c.pull(ctx, source, offers[i].Version)
	case len(offers[i].URLs) == 0:
		return nil, fmt.Errorf("the index of %s gives no address for %s %s", source.Repository, source.Chart, offers[i].Version)
	case !strings.Contains(source.Repository, "://"):
		return chartFromPath(source.Chart, offers[i].URLs[0])
	}
	return c.download(ctx, source, offers[i].URLs[0], offers[i].Digest)
}

// offer is one version in a repository.
type offer struct {
	Version string
	URLs    []string
	Digest  string
}

func versionsOf(offers []offer) (versions []string) {
	for _, o := range offers {
		versions = append(versions, o.Version)
	}
	return versions
}

// Versions lists a chart's, newest first.
func (c *Charts) Versions(ctx context.Context, source Source) ([]string, error) {
	offers, err := c.offers(ctx, source)
	return versionsOf(offers), err
}

func (c *Charts) offers(ctx context.Context, source Source) (offers []offer, err error) {
	switch {
	case source.retirement() != nil:
		return nil, source.retirement()
	case strings.HasPrefix(source.Repository, "oci://"):
		offers, err = c.tags(ctx, source)
	case strings.Contains(source.Repository, "://"):
		offers, err = c.indexed(ctx, source)
	default:
		offers, err = inFolder(localfile.Resolve(source.Repository, source.dir), source.Chart)
	}
	parsed := map[string]*semver.Version{}
	offers = slices.DeleteFunc(slices.Clone(offers), func(o offer) bool {
		parsed[o.Version], _ = semver.NewVersion(o.Version)
		return parsed[o.Version] == nil
	})
	slices.SortStableFunc(offers, func(a, b offer) int { return parsed[b.Version].Compare(parsed[a.Version]) })
	if err == nil && len(offers) == 0 {
		err = fmt.Errorf("%s has no chart %s; check both names", source.Repository, source.Chart)
	}
	return offers, err
}

func inFolder(folder, chart string) (offers []offer, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, fmt.Errorf("the repository is neither an address nor a folder (%w); %s", err, repositoryForms)
	}
	for _, entry := range entries {
		rest, ours := strings.CutPrefix(entry.Name(), chart+"-")
		if version, packed := strings.CutSuffix(rest, ".tgz"); ours && packed {
			offers = append(offers, offer{Version: version, URLs: []string{filepath.Join(folder, entry.Name())}})
		}
	}
	return offers, nil
}
