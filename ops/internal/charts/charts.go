// Package charts holds small stand-in Helm charts, which the simulated fleet
// and the lab both serve. docs/lab.md describes them.
package charts

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

//go:embed all:basics all:cilium all:web all:store
var files embed.FS

// crashingCilium is the release whose agent image never starts.
const crashingCilium = "1.19.2"

var versions = map[string][]string{
	"basics": {"1.0.0"},
	"cilium": {"1.17.4", "1.17.6", "1.18.2", "1.18.4", "1.19.1", crashingCilium},
	"web":    {"1.0.0", "1.1.0", "2.0.0"},
	"store":  {"1.0.0"},
}

// Names returns the charts' names in alphabetical order.
func Names() []string { return slices.Sorted(maps.Keys(versions)) }

// Versions returns a chart's versions, oldest first, or nil for an unknown chart.
func Versions(name string) []string { return slices.Clone(versions[name]) }

// Archive returns a packaged chart, always the same bytes, and whether that version exists.
func Archive(name, version string) ([]byte, bool) {
	if !slices.Contains(versions[name], version) {
		return nil, false
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	must(fs.WalkDir(files, name, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data := stamped(path, version)
		if err := archive.WriteHeader(&tar.Header{Name: path, Mode: 0o644, Size: int64(len(data))}); err != nil {
			return err
		}
		_, err = archive.Write(data)
		return err
	}))
	must(archive.Close())
	must(compressor.Close())
	return packed.Bytes(), true
}

// Index returns a repository's index.yaml. Each archive is NAME-VERSION.tgz beside it.
func Index() []byte {
	entries := map[string][]map[string]any{}
	for _, name := range Names() {
		for _, version := range slices.Backward(versions[name]) {
			var entry map[string]any
			must(yaml.Unmarshal(stamped(name+"/Chart.yaml", version), &entry))
			archive, _ := Archive(name, version)
			entry["digest"] = fmt.Sprintf("%x", sha256.Sum256(archive))
			entry["urls"] = []string{name + "-" + version + ".tgz"}
			entries[name] = append(entries[name], entry)
		}
	}
	index, err := yaml.Marshal(map[string]any{"apiVersion": "v1", "entries": entries})
	must(err)
	return index
}

// stamped returns a chart's file with the version in place of its placeholders.
func stamped(path, version string) []byte {
	data, err := files.ReadFile(path)
	must(err)
	agentTag := "v" + version
	if version == crashingCilium {
		agentTag += "-crash"
	}
	return []byte(strings.NewReplacer("@VERSION@", version, "@AGENT_TAG@", agentTag).Replace(string(data)))
}

// must is for work on embedded files in memory, which only a broken build can fail.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
