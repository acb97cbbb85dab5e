package charts

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
)

func unpack(t *testing.T, name, version string) map[string]string {
	t.Helper()
	packed, _ := Archive(name, version)
	plain, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	contents := map[string]string{}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return contents
		} else if err != nil {
			t.Fatal(err)
		}
		data, err := io.ReadAll(archive)
		if err != nil {
			t.Fatal(err)
		}
		contents[header.Name] = string(data)
	}
}

func TestIndexDescribesEveryArchive(t *testing.T) {
	var index struct {
		Entries map[string][]struct {
			Version, Digest string
			URLs            []string
		}
	}
	if err := yaml.Unmarshal(Index(), &index); err != nil {
		t.Fatal(err)
	}
	for _, name := range Names() {
		if got, want := len(index.Entries[name]), len(Versions(name)); got != want {
			t.Errorf("%s has %d entries, want %d", name, got, want)
		}
		for _, entry := range index.Entries[name] {
			archive, _ := Archive(name, entry.Version)
			if entry.Digest != fmt.Sprintf("%x", sha256.Sum256(archive)) || entry.URLs[0] != name+"-"+entry.Version+".tgz" {
				t.Errorf("%s: the entry %+v does not match its archive", name, entry)
			}
			if chart := unpack(t, name, entry.Version)[name+"/Chart.yaml"]; !strings.Contains(chart, `appVersion: "`+entry.Version+`"`) {
				t.Errorf("%s %s has this Chart.yaml:\n%s", name, entry.Version, chart)
			}
		}
	}
}

func TestOnlyOneCiliumImageCrashes(t *testing.T) {
	for version, want := range map[string]int{"1.19.1": 0, "1.19.2": 1} {
		if got := strings.Count(unpack(t, "cilium", version)["cilium/values.yaml"], "-crash"); got != want {
			t.Errorf("%s names %d crashing images, want %d", version, got, want)
		}
	}
}

func TestUnknownVersionHasNoArchive(t *testing.T) {
	if _, ok := Archive("web", "1.18.2"); ok {
		t.Error("web has a version of cilium")
	}
}
