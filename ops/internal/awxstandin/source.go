// Package awxstandin stands in for the AWX and Ascender operators: their
// source archives, their images' names and their reconcile. The simulated fleet
// and the lab share it. It shares no image logic with the product, so that each
// checks the other.
package awxstandin

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"embed"
	"io/fs"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

//go:embed config
var files embed.FS

const proxyPatch = "config/default/manager_auth_proxy_patch.yaml"

// source is what differs between the operators' archives.
type source struct {
	versions        []string
	operator, proxy string
}

var sources = map[string]source{
	"awx":      {[]string{"2.19.0", "2.19.1"}, "quay.io/ansible/awx-operator", "gcr.io/kubebuilder/kube-rbac-proxy:v0.15.0"},
	"ascender": {[]string{"2.19.6"}, "ghcr.io/ctrliq/ascender-operator", "quay.io/brancz/kube-rbac-proxy:v0.21.0"},
}

// read returns a file of config with its placeholders filled in.
func (s source) read(file, prefix, namespace string) string {
	text, err := files.ReadFile(file)
	must(err)
	return strings.NewReplacer("$(OPERATOR)", s.operator, "$(PROXY)", s.proxy, "$(PREFIX)", prefix, "$(NAMESPACE)", namespace).Replace(string(text))
}

// Archive returns the source of the operator "awx" or "ascender" as GitHub
// packs a tag, always the same bytes, and whether that version exists.
func Archive(operator, version string) ([]byte, bool) {
	if !slices.Contains(sources[operator].versions, version) {
		return nil, false
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive, top := tar.NewWriter(compressor), operator+"-operator-"+version+"/"
	must(archive.WriteHeader(&tar.Header{Typeflag: tar.TypeXGlobalHeader, Name: "pax_global_header", PAXRecords: map[string]string{"comment": strings.Repeat("0", 40)}}))
	must(archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: top, Mode: 0o775}))
	must(fs.WalkDir(files, "config", func(file string, entry fs.DirEntry, err error) error {
		must(err)
		if entry.IsDir() {
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: top + file + "/", Mode: 0o775})
		}
		text := sources[operator].read(file, "", "system")
		must(archive.WriteHeader(&tar.Header{Name: top + file, Mode: 0o664, Size: int64(len(text))}))
		_, err = archive.Write([]byte(text))
		return err
	}))
	must(archive.Close())
	must(compressor.Close())
	return packed.Bytes(), true
}

// Manifests returns what kustomize builds of an operator's archive, for an
// install by hand. An empty image stays as the archive has it.
func Manifests(operator, namespace, operatorImage, proxyImage string) (objects []*unstructured.Unstructured) {
	s := sources[operator]
	if proxyImage != "" {
		s.proxy = proxyImage
	}
	if operatorImage == "" {
		operatorImage = s.operator + ":latest"
	}
	parse := func(file string) (parsed []*unstructured.Unstructured) {
		text := strings.Replace(s.read(file, "awx-operator-", namespace), "controller:latest", operatorImage, 1)
		for document := range strings.SplitSeq(text, "\n---\n") {
			asJSON, err := yaml.YAMLToJSON([]byte(document))
			must(err)
			parsed = append(parsed, &unstructured.Unstructured{})
			must(parsed[len(parsed)-1].UnmarshalJSON(asJSON))
		}
		return parsed
	}
	definitions, err := fs.Glob(files, "config/crd/bases/*")
	must(err)
	for _, file := range definitions {
		objects = append(objects, parse(file)...)
	}
	manager := parse("config/manager/manager.yaml")
	containersOf := func(deployment *unstructured.Unstructured) []any {
		containers, _, _ := unstructured.NestedSlice(deployment.Object, "spec", "template", "spec", "containers")
		return containers
	}
	containers := append(containersOf(parse(proxyPatch)[0]), containersOf(manager[1])...)
	must(unstructured.SetNestedSlice(manager[1].Object, containers, "spec", "template", "spec", "containers"))
	return slices.Concat(objects, manager[:1], parse("config/rbac/rbac.yaml"), manager[1:])
}

// must is for work on embedded files and on values made here, which only a broken build can fail.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
