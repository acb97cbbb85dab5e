// Package kustomize runs kustomize in this process. Left to itself it would run git, download, and print warnings.
package kustomize

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

// remoteAddress matches whatever kustomize might fetch.
var remoteAddress = regexp.MustCompile(`(?i)^\s*([a-z][a-z0-9+.-]*://|git::|github\.com[/:]|[\w.-]+@[\w.-]+[:/])`)

// IsRemote reports an entry that is no local path.
func IsRemote(entry string) bool { return remoteAddress.MatchString(entry) }

// Names lists what a kustomization's file may be called.
func Names() []string { return konfig.RecognizedKustomizationFileNames() }

// IsName reports a path that ends in one of those.
func IsName(path string) bool { return slices.Contains(Names(), filepath.Base(path)) }

// FS lets its owner see, and change, each file that kustomize reads.
type FS struct {
	filesys.FileSystem
	// Read gives a file, and Adapt, if set, changes a kustomization before it is used.
	Read  func(path string) ([]byte, error)
	Adapt func(path string, k *types.Kustomization) error
	// Added has the files that exist only for the build.
	Added map[string][]byte
	// err is the first of Read's and Adapt's, which kustomize would bury or lose.
	err error
}

func (b *FS) isAddedDir(path string) bool {
	return b.Added[filepath.Join(path, "kustomization.yaml")] != nil
}

// IsDir implements filesys.FileSystem.
func (b *FS) IsDir(path string) bool { return b.isAddedDir(path) || b.FileSystem.IsDir(path) }

// Exists implements filesys.FileSystem.
func (b *FS) Exists(path string) bool {
	return b.isAddedDir(path) || b.Added[path] != nil || b.FileSystem.Exists(path)
}

// CleanedAbs implements filesys.FileSystem.
func (b *FS) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if b.isAddedDir(path) {
		return filesys.ConfirmedDir(path), "", nil
	}
	return b.FileSystem.CleanedAbs(path)
}

// ReadFile implements filesys.FileSystem.
func (b *FS) ReadFile(path string) (data []byte, err error) {
	switch {
	case b.Added[path] != nil:
		data = b.Added[path]
	case b.IsDir(path) || !b.Exists(path) || IsName(path) && b.isAddedDir(filepath.Dir(path)):
		return nil, errors.New("no such file")
	default:
		data, err = b.Read(path)
	}
	if err == nil && IsName(path) {
		data, err = b.prepare(path, data)
	}
	b.err = cmp.Or(b.err, err)
	return data, err
}

// BadFile is a kustomization that cannot be used.
type BadFile struct {
	Path string
	Err  error
}

func (e BadFile) Error() string { return e.Err.Error() }
func (e BadFile) Unwrap() error { return e.Err }

// RemoteError is the address of something that a kustomization needs.
type RemoteError string

func (e RemoteError) Error() string {
	return "it needs " + string(e) + ", and k3deck fetches nothing for a kustomization"
}

func (b *FS) prepare(path string, data []byte) ([]byte, error) {
	var k types.Kustomization
	if err := k.Unmarshal(data); err != nil {
		return nil, BadFile{path, err}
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
		return nil, BadFile{path, err}
	}
	if b.Adapt != nil {
		if err := b.Adapt(path, &k); err != nil {
			return nil, err
		}
	}
	if address := firstRemote(&k); address != "" {
		return nil, BadFile{path, RemoteError(address)}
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
	for _, generator := range Generators(k) {
		paths = append(paths, generator.EnvSources)
		for _, file := range generator.FileSources {
			paths = append(paths, []string{file, SourcePath(file)})
		}
	}
	for _, list := range paths {
		if i := slices.IndexFunc(list, IsRemote); i >= 0 {
			return list[i]
		}
	}
	return ""
}

// Generators lists those of ConfigMaps and of Secrets.
func Generators(k *types.Kustomization) (all []*types.GeneratorArgs) {
	for i := range k.ConfigMapGenerator {
		all = append(all, &k.ConfigMapGenerator[i].GeneratorArgs)
	}
	for i := range k.SecretGenerator {
		all = append(all, &k.SecretGenerator[i].GeneratorArgs)
	}
	return all
}

// SourcePath takes the path out of a generator's KEY=PATH.
func SourcePath(source string) string { return source[strings.Index(source, "=")+1:] }

// building guards kustomize's schema, which is global.
var building sync.Mutex

// Alone runs a use of kustomize, such as a library's, while no other runs.
func Alone(use func() error) (err error) {
	building.Lock()
	defer building.Unlock()
	defer func() {
		if fault := recover(); fault != nil { // as it does on some malformed patches
			err = fmt.Errorf("kustomize failed: %v", fault)
		}
	}()
	return use()
}

// BuildFiles builds a folder among files, which are given by their relative paths. It reads nothing else.
func BuildFiles(files map[string]string, dir string) ([]*unstructured.Unstructured, error) {
	memory := filesys.MakeFsInMemory()
	for name, text := range files {
		// It refuses odd names, which then are missing if a kustomization names them.
		_ = memory.WriteFile("/"+name, []byte(text))
	}
	return (&FS{FileSystem: memory, Read: memory.ReadFile}).Build("/" + dir)
}

// Build returns the objects of a folder's kustomization.
func (b *FS) Build(dir string) (objects []*unstructured.Unstructured, err error) {
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone // as Flux builds
	var built resmap.ResMap
	err = Alone(func() (err error) {
		built, err = krusty.MakeKustomizer(options).Run(b, dir)
		return err
	})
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
