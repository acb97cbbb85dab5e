package awxstandin_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"reflect"
	"testing"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/k3deck/k3deck/ops/internal/awxstandin"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The reconcile is tested in package sim, on a simulated cluster.
func TestKustomizeBuildsTheArchiveIntoTheManifests(t *testing.T) {
	for operator, version := range map[string]string{"awx": "2.19.1", "ascender": "2.19.6"} {
		packed, _ := awxstandin.Archive(operator, version)
		disk, archive := filesys.MakeFsInMemory(), tar.NewReader(must(gzip.NewReader(bytes.NewReader(packed))))
		for header, err := archive.Next(); err == nil; header, err = archive.Next() {
			if header.Typeflag == tar.TypeReg {
				must(0, disk.WriteFile("/"+header.Name, must(io.ReadAll(archive))))
			}
		}
		built := map[string]any{}
		for _, object := range must(krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(disk, "/"+operator+"-operator-"+version+"/config/default")).Resources() {
			built[object.GetKind()+"/"+object.GetName()] = string(must(yaml.JSONToYAML(must(object.MarshalJSON()))))
		}
		byHand := map[string]any{}
		for _, object := range awxstandin.Manifests(operator, "awx", "", "") {
			byHand[object.GetKind()+"/"+object.GetName()] = string(must(yaml.Marshal(object.Object)))
		}
		if built["Deployment/awx-operator-controller-manager"] == nil || !reflect.DeepEqual(built, byHand) {
			t.Errorf("%s: kustomize built\n%v\nand Manifests has\n%v", operator, built, byHand)
		}
	}
	if _, exists := awxstandin.Archive("awx", "2.19.6"); exists {
		t.Error("awx has Ascender's version")
	}
}
