package awx

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

// This file runs kustomize in this process. Left to itself it would run git, download, and print warnings.

// remoteAddress matches whatever kustomize might fetch.
var remoteAddress = regexp.MustCompile(`(?i)^\s*([a-z][a-z0-9+.-]*://|git::|github\.com[/:]|[\w.-]+@[\w.-]+[:/])`)

// buildFS lets its owner see, and change, each file that kustomize reads.
type buildFS struct {
	filesys.FileSystem
	// read gives a file, and adapt changes a kustomization before it is used.
	read  func(path string) ([]byte, error)
	adapt func(path string, k *types.Kustomization) error
	// added has the files that exist only for the build.
	added map[string][]byte
	// err is the first of read's and adapt's, which kustomize would bury or lose.
	err error
}

func (b *buildFS) isAddedDir(path string) bool {
	return b.added[filepath.Join(path, "kustomization.yaml")] != nil
}

func (b *buildFS) IsDir(path string) bool { return b.isAddedDir(path) || b.FileSystem.IsDir(path) }

func (b *buildFS) Exists(path string) bool {
	return b.isAddedDir(path) || b.added[path] != nil || b.FileSystem.Exists(path)
}

func (b *buildFS) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if b.isAddedDir(path) {
		return filesys.ConfirmedDir(path), "", nil
	}
	return b.FileSystem.CleanedAbs(path)
}

func (b *buildFS) ReadFile(path string) (data []byte, err error) {
	switch {
	case b.added[path] != nil:
		data = b.added[path]
	case b.IsDir(path) || !b.Exists(path) || isKustomizationName(path) && b.isAddedDir(filepath.Dir(path)):
		return nil, errors.New("no such file")
	default:
		data, err = b.read(path)
	}
	if err == nil && isKustomizationName(path) {
		data, err = b.prepare(path, data)
	}
	b.err = cmp.Or(b.err, err)
	return data, err
}

// badKustomization is one that kustomize does not take.
type badKustomization struct {
	path string
	error
}

func (b *buildFS) prepare(path string, data []byte) ([]byte, error) {
	var k types.Kustomization
	if err := k.Unmarshal(data); err != nil {
		return nil, badKustomization{path, err}
	}
	// Deprecated fields take their new form, as each would print a warning.
	k.FixKustomization()
	var patches []types.Patch
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // it is the deprecated field that is read
		if strings.Contains(string(patch), "\n") {
			patches = append(patches, types.Patch{Patch: string(patch)})
		} else {
			patches = append(patches, types.Patch{Path: string(patch)})
		}
	}
	k.Patches, k.PatchesStrategicMerge = append(patches, k.Patches...), nil //nolint:staticcheck // it is the deprecated field that is read
	if err := k.FixKustomizationPreMarshalling(b); err != nil {
		return nil, badKustomization{path, err}
	}
	if err := b.adapt(path, &k); err != nil {
		return nil, err
	}
	if address := firstRemote(&k); address != "" {
		return nil, badKustomization{path, fmt.Errorf("it needs %s, and k3deck fetches nothing for a kustomization", address)}
	}
	return yaml.Marshal(k)
}

// firstRemote looks in every text of a kustomization that can be a path.
func firstRemote(k *types.Kustomization) string {
	paths := [][]string{k.Resources, k.Components, k.Crds, k.Configurations, k.Generators, k.Transformers, k.Validators, {k.OpenAPI["path"]}}
	for _, patch := range k.Patches {
		paths = append(paths, []string{patch.Path})
	}
	for _, replacement := range k.Replacements {
		paths = append(paths, []string{replacement.Path})
	}
	for _, generator := range generators(k) {
		paths = append(paths, generator.EnvSources)
		for _, file := range generator.FileSources {
			paths = append(paths, []string{file, sourcePath(file)})
		}
	}
	for _, list := range paths {
		if address := first(list, remoteAddress.MatchString); address != "" {
			return address
		}
	}
	return ""
}

func generators(k *types.Kustomization) (all []*types.GeneratorArgs) {
	for i := range k.ConfigMapGenerator {
		all = append(all, &k.ConfigMapGenerator[i].GeneratorArgs)
	}
	for i := range k.SecretGenerator {
		all = append(all, &k.SecretGenerator[i].GeneratorArgs)
	}
	return all
}

// sourcePath takes the path out of a generator's KEY=PATH.
func sourcePath(source string) string { return source[strings.Index(source, "=")+1:] }

// building guards kustomize's schema, which is global.
var building sync.Mutex

func (b *buildFS) build(dir string) (objects []*unstructured.Unstructured, err error) {
	building.Lock()
	defer building.Unlock()
	defer func() {
		if fault := recover(); fault != nil { // as it does on some malformed patches
			err = fmt.Errorf("kustomize failed: %v", fault)
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone // as Flux builds
	built, err := krusty.MakeKustomizer(options).Run(b, dir)
	if err != nil || b.err != nil {
		return nil, cmp.Or(b.err, err)
	}
	for _, resource := range built.Resources() {
		object := &unstructured.Unstructured{}
		data, err := resource.MarshalJSON()
		if err == nil {
			err = object.UnmarshalJSON(data)
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}
