package awx

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/kustomize"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
	"github.com/k3deck/k3deck/ops/report"
)

const stdinName = "stdin"

// Files is what the user named with -f.
type Files struct {
	// Paths are files and folders, and "-" for Stdin.
	Paths []string
	Stdin []byte
	// Dir is where relative paths start.
	Dir string
	// Operator, as PROJECT@VERSION, acts on the objects for which the files have none.
	Operator string
}

// reader parses each file once, so that edits to one file add up.
type reader struct {
	Files
	setup Setup
	input int
	// parsed and edited go by a file's real path. edited stands in for what is on disk.
	parsed map[string]*yamlfile.File
	edited map[string][]byte
	// external says of each Secret that configures a database whether that is an external one.
	external map[[2]string]bool
	named    release
}

// Read finds the operators and the objects. It makes no connection.
func (f Files) Read() (*Setup, error) {
	r, err := f.read(nil)
	return &r.setup, err
}

func (f Files) read(edited map[string][]byte) (r *reader, err error) {
	f.Dir = realPath(f.Dir)
	r = &reader{Files: f, parsed: map[string]*yamlfile.File{}, edited: edited, external: map[[2]string]bool{}}
	if f.Operator != "" {
		if r.named, err = parseRelease(f.Operator); err != nil {
			return r, err
		}
	}
	seen := map[string]bool{}
	for _, name := range f.Paths {
		path := stdinName
		if name != "-" {
			path = realPath(localfile.Resolve(name, f.Dir))
		}
		if !seen[path] {
			if err := r.readPath(path); err != nil {
				return r, err
			}
		}
		seen[path], r.input = true, r.input+1
	}
	if r.setup.Empty() {
		return r, fmt.Errorf("nothing in %s decides an image of AWX's; name an AWX object, the operator's kustomization, its chart's values or its HelmRelease (folders below a folder are not searched)",
			strings.Trim(strings.ReplaceAll(", "+strings.Join(f.Paths, ", ")+",", " -,", " "+stdinName+","), ", "))
	}
	r.bind()
	return r, nil
}

func realPath(path string) string {
	path, _ = filepath.Abs(path)
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}

// shown is the path as the user would type it.
func shown(path, dir string) string {
	if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

func (r *reader) file(path string) (file *yamlfile.File, err error) {
	if r.parsed[path] != nil {
		return r.parsed[path], nil
	}
	name := shown(path, r.Dir)
	raw, isEdited := r.edited[path]
	if !isEdited && path == stdinName {
		raw = r.Stdin
	} else if !isEdited {
		raw, err = yamlfile.Read(path)
	}
	if placed, ok := errors.AsType[*inventory.Error](err); ok {
		placed.File = name
	} else if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = &inventory.Error{Position: inventory.Position{File: name}, Message: failed.Err.Error(), Fix: "check the path"}
	}
	if err == nil {
		file, err = yamlfile.Parse(name, raw)
	}
	if err == nil {
		r.parsed[path] = file
	}
	return file, err
}

func (r *reader) readPath(path string) error {
	entries, err := os.ReadDir(path)
	if path == stdinName || err != nil {
		return r.readFile(path)
	}
	// The kustomization comes first, and takes the files that it names.
	var loose []string
	for _, entry := range entries {
		name := filepath.Join(path, entry.Name())
		if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if kustomize.IsName(name) {
			loose = slices.Insert(loose, 0, name)
		} else if slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) && !encrypted(name) {
			loose = append(loose, realPath(name))
		}
	}
	for _, name := range loose {
		if r.parsed[name] == nil || kustomize.IsName(name) {
			if err := r.readFile(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// encrypted reports a vault, which may well lie beside the manifests.
func encrypted(path string) bool {
	raw, _ := yamlfile.Read(path)
	return strings.HasPrefix(string(raw), "$ANSIBLE_VAULT")
}

func (r *reader) readFile(path string) error {
	file, err := r.file(path)
	if err != nil {
		return err
	}
	for _, doc := range documents(file) {
		if isKustomization(doc) || kustomize.IsName(path) {
			return r.readKustomization(path)
		}
		if err := r.readDocument(doc); err != nil {
			return err
		}
	}
	return nil
}

// documents also unpacks a List, as `kubectl get` prints one.
func documents(file *yamlfile.File) (all []yamlfile.Node) {
	for _, doc := range file.Documents() {
		if strings.HasSuffix(doc.Get("kind").Text(), "List") && doc.Get("items").IsList() {
			all = append(all, doc.Get("items").Items()...)
		} else {
			all = append(all, doc)
		}
	}
	return all
}

// bind gives each object its operator, and its database.
func (r *reader) bind() {
	for _, o := range r.setup.objects {
		secret := cmp.Or(o.text("postgres_configuration_secret"), o.name+"-postgres-configuration")
		for key, external := range r.external {
			if key[1] == secret && (key[0] == o.namespace || o.externalDatabase == nil && sameNamespace(key[0], o.namespace)) {
				o.externalDatabase = &external
			}
		}
		all := r.setup.operators
		o.operator = cmp.Or(o.operator,
			first(all, func(op *operator) bool { return op.input == o.input && op.namespace == o.namespace }),
			first(all, func(op *operator) bool { return op.namespace == o.namespace }),
			first(all, func(op *operator) bool { return sameNamespace(op.namespace, o.namespace) }))
		if o.operator != nil {
			continue
		}
		if len(all) > 0 {
			o.add(&r.setup.findings, report.Warning, "no-operator", "", "an operator watches only its own namespace, and the one here is in %s", all[0].namespace).
				Fix("put both in one namespace")
		}
		o.operator = r.standInFor(o.likelyRelease())
	}
}

// standInFor is the operator that the user named, or else the likely one.
func (r *reader) standInFor(likely release) *operator {
	return &operator{base: cmp.Or(r.named, likely), assumed: r.named == release{}}
}

func (o *object) likelyRelease() release {
	switch {
	case !strings.HasPrefix(o.kind, "AWX"): // only releases that are not known have these kinds
		return release{project: ascender}
	case strings.Contains(o.id()+o.text("image")+o.text("control_plane_ee_image"), ascender):
		return release{ascender, projects[ascender].newest}
	}
	return release{ansible, projects[ansible].newest}
}
