package ops

import (
	"io/fs"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/sim"
)

// demoRepository is the one that dev and stage name.
const demoRepository = "git.example.com/fleet.git"

// installDemoFlux bootstraps stage with the files of demo/repository, and suspends one of its Kustomizations.
func installDemoFlux(stage *sim.Host) error {
	const dir = "demo/repository"
	files := map[string]string{}
	err := fs.WalkDir(demoInventory, dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := demoInventory.ReadFile(path)
		files[strings.TrimPrefix(path, dir+"/")] = string(data)
		return err
	})
	if err == nil {
		err = stage.BootstrapFluxByHand(sim.Flux{Version: "v2.8.8", URL: "ssh://git@" + demoRepository, Path: "clusters/stage", Files: files})
	}
	if err != nil {
		return err
	}
	return stage.ApplyByHand(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: banner, namespace: flux-system}, spec: {suspend: true}}`)
}
