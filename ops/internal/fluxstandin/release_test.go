package fluxstandin

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fluxcd/flux2/v2/pkg/manifestgen/install"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// generate runs Flux's own generator on a release, and returns the objects as JSON.
func generate(t *testing.T, version string, extra ...string) []string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	packed, _ := Asset(version, archiveName)
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	check(t, err)
	entries := tar.NewReader(unpacked)
	for header, err := entries.Next(); err == nil; header, err = entries.Next() {
		data, err := io.ReadAll(entries)
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, header.Name), data, 0o600))
	}
	options := install.MakeDefaultOptions()
	options.Version, options.Components = version, append(options.Components, extra...)
	manifest, err := install.Generate(options, dir)
	check(t, err)
	return objectsOf(t, manifest.Content)
}

func objectsOf(t *testing.T, text string) (all []string) {
	t.Helper()
	objects, err := build(map[string]string{"all.yaml": text}, ".", "")
	check(t, err)
	for _, o := range objects {
		all = append(all, string(encode(o)))
	}
	slices.Sort(all)
	return all
}

func TestBootstrapIsWhatFluxGenerates(t *testing.T) {
	files, _ := Bootstrap("v2.7.5", "ssh://git@git.example.com/fleet.git", "main", "clusters/dev")
	if got, want := objectsOf(t, files["clusters/dev/flux-system/gotk-components.yaml"]), generate(t, "v2.7.5"); !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestNewestReleaseHasAllComponentsAndNoBetaSources(t *testing.T) {
	images := 0
	for _, o := range generate(t, "v2.8.8", partReflector, partAutomation, partWatcher) {
		if slices.ContainsFunc(Images(), func(image string) bool { return strings.Contains(o, `"image":"`+image+`"`) }) {
			images++
		}
		if strings.Contains(o, `"group":"`+gitRepositories.Group) && strings.Contains(o, "v1beta2") {
			t.Errorf("v1beta2 is in %s", o)
		}
	}
	if images != len(parts) {
		t.Errorf("%d known images are in use, want %d", images, len(parts))
	}
}

func TestChecksumsVouchForTheArchive(t *testing.T) {
	packed, _ := Asset("v2.6.4", archiveName)
	if list, _ := Asset("v2.6.4", "flux_2.6.4_checksums.txt"); !strings.Contains(string(list), fmt.Sprintf("%x  %s\n", sha256.Sum256(packed), archiveName)) {
		t.Errorf("the list is %q", list)
	}
	if _, exists := Asset("v2.6.5", archiveName); exists {
		t.Error("an unknown release has an archive")
	}
}

func TestOnlyTheNewestArtifactIsServed(t *testing.T) {
	artifacts := &Artifacts{}
	server := httptest.NewServer(artifacts)
	defer server.Close()
	artifacts.store("/repository/old", map[string]string{"file": "old"})
	artifacts.store("/repository/new", map[string]string{"file": "\xff"})
	if files, err := Download(server.Client(), server.URL+"/repository/new"); err != nil || files["file"] != "\xff" {
		t.Errorf("got %q, %v", files, err)
	}
	if _, err := Download(server.Client(), server.URL+"/repository/old"); err == nil {
		t.Error("the old one is still there")
	}
}
