//go:build lab

package main

import (
	"archive/tar"
	"bytes"
	"os"

	"github.com/k3deck/k3deck/ops/internal/charts"
)

// addCilium adds the quay.io images that the stand-in chart names, around the stand-in program.
func (s *imageStore) addCilium(program string) error {
	files, err := ciliumLayer(program)
	if err != nil {
		return err
	}
	layer := s.addLayer(files)
	for _, version := range charts.Versions("cilium") {
		s.addImage("cilium/cilium:v"+version, []string{"CILIUM_VERSION=" + version}, layer)
		s.addImage("cilium/cilium:v"+version+"-crash", []string{"CILIUM_VERSION=" + version + "-crash"}, layer)
		s.addImage("cilium/operator-generic:v"+version, []string{"CILIUM_VERSION=" + version}, layer)
		s.addImage("cilium/cilium-envoy:v"+version, nil)
		s.addImage("cilium/hubble-relay:v"+version, nil)
	}
	return nil
}

func ciliumLayer(program string) ([]byte, error) {
	data, err := os.ReadFile(program)
	if err != nil {
		return nil, err
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	if err := addFile(archive, "bin/cilium-dbg", 0o755, data); err != nil {
		return nil, err
	}
	for _, link := range []struct{ name, target string }{
		{"bin/cilium", "cilium-dbg"},
		{"bin/cilium-agent", "cilium-dbg"},
		{"bin/cilium-operator-generic", "cilium-dbg"},
		// The agent runs programs from the host's /usr, which look for their libraries here.
		{"lib", "usr/lib"},
		{"lib64", "usr/lib64"},
	} {
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: link.name, Linkname: link.target}); err != nil {
			return nil, err
		}
	}
	err = archive.Close()
	return layer.Bytes(), err
}
