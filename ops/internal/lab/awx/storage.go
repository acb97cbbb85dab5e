//go:build lab

package main

import (
	"errors"
	"net/http"

	"github.com/k3deck/k3deck/ops/internal/lab/podapi"
)

// provisioner is the name in the StorageClass of the chart basics.
const provisioner = "lab.example.com/local-path"

// provisionVolumes makes a folder's volume for each claim whose pod has been given a node.
func provisionVolumes(api *podapi.API) error {
	var claims list[struct {
		Metadata metadata
		Spec     struct {
			VolumeName, StorageClassName string
			AccessModes                  []string
			Resources                    struct{ Requests object }
		}
	}]
	if err := api.Get("/api/v1/persistentvolumeclaims?resourceVersion=0", &claims); err != nil {
		return err
	}
	for _, claim := range claims.Items {
		meta := claim.Metadata
		node := meta.Annotations["volume.kubernetes.io/selected-node"]
		if claim.Spec.VolumeName != "" || node == "" || meta.Annotations["volume.kubernetes.io/storage-provisioner"] != provisioner {
			continue
		}
		onNode := object{"key": "kubernetes.io/hostname", "operator": "In", "values": []string{node}}
		err := api.Call(http.MethodPost, "/api/v1/persistentvolumes", object{
			"metadata": object{"name": "pvc-" + meta.UID},
			"spec": object{
				"storageClassName": claim.Spec.StorageClassName,
				"accessModes":      claim.Spec.AccessModes,
				"capacity":         claim.Spec.Resources.Requests,
				"claimRef":         object{"namespace": meta.Namespace, "name": meta.Name, "uid": meta.UID},
				"hostPath":         object{"path": "/srv/volumes/pvc-" + meta.UID, "type": "DirectoryOrCreate"},
				"nodeAffinity":     object{"required": object{"nodeSelectorTerms": []object{{"matchExpressions": []object{onNode}}}}},
			},
		}, nil)
		if err != nil && !errors.Is(err, podapi.ErrExists) {
			return err
		}
	}
	return nil
}
