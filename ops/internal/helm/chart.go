package helm

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
)

// Chart is a chart's files in memory, so that the one that was planned with is the one that is installed.
type Chart struct {
	*chart.Metadata
	// Defaults are the chart's own values.
	Defaults Values

	files  []*archive.BufferedFile
	digest string
	crds   []object
}

func newChart(loaded *chart.Chart) (*Chart, error) {
	if loaded.Metadata.Type == "library" {
		return nil, errors.New("it is a library chart, which cannot be installed")
	}
	present := map[string]bool{}
	for _, dependency := range loaded.Dependencies() {
		present[dependency.Name()] = true
	}
	for _, dependency := range loaded.Metadata.Dependencies {
		if !present[dependency.Name] {
			return nil, fmt.Errorf("its dependency %s is not in its charts folder; put it there, as `helm dependency build` does", dependency.Name)
		}
	}
	c := &Chart{Metadata: loaded.Metadata, Defaults: loaded.Values, crds: crdsOf(loaded)}
	digest := sha256.New224() // 256 bits would not fit in a label
	for _, file := range loaded.Raw {
		c.files = append(c.files, &archive.BufferedFile{Name: file.Name, ModTime: file.ModTime, Data: file.Data})
		_, _ = fmt.Fprintf(digest, "%q %d\n%s", file.Name, len(file.Data), file.Data)
	}
	c.digest = fmt.Sprintf("%x", digest.Sum(nil))
	return c, nil
}

func crdsOf(loaded *chart.Chart) (crds []object) {
	for _, crd := range loaded.CRDObjects() {
		crds = append(crds, parseManifest(string(crd.File.Data), false)...)
	}
	return crds
}

func chartFromArchive(data []byte) (*Chart, error) {
	loaded, err := loader.LoadArchive(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("it is not a chart's archive: %w", err)
	}
	return newChart(loaded)
}

func chartFromPath(written, path string) (*Chart, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no chart at %s; if %s is in a repository, give its name as chart and the address as repository, as k3deck does not read `helm repo`'s list", path, written)
	}
	loaded, err := loader.Load(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the chart at %s: %w", path, err)
	}
	return newChart(loaded)
}

func (c *Chart) String() string { return c.Name + " " + c.Version }

// load gives Helm a copy, as it prunes the dependencies of what it gets.
func (c *Chart) load() (*chart.Chart, error) { return loader.LoadFiles(c.files) }

// CheckValues holds values against the chart's schemas. It needs no cluster.
func (c *Chart) CheckValues(values Values) error {
	loaded, err := c.load()
	given := values.copy()
	if err == nil {
		err = chartutil.ProcessDependencies(loaded, given)
	}
	if err == nil {
		given, err = util.CoalesceValues(loaded, given)
	}
	if err == nil {
		err = util.ValidateAgainstSchema(loaded, given)
	}
	if err != nil {
		return fmt.Errorf("the values do not fit the chart: %s", oneLine(err))
	}
	return nil
}

func oneLine(err error) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), "\n- ", " ")), " ")
}
