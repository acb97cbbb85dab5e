//go:build lab

package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

const (
	nodesPath         = "/api/v1/nodes"
	controlPlaneLabel = "node-role.kubernetes.io/control-plane"
)

// node is the part of a Node object that the stand-in reads.
type node struct {
	Metadata struct {
		Name                string
		Labels, Annotations map[string]string
	}
	Spec struct {
		PodCIDR string
	}
	Status struct {
		Addresses []struct{ Type, Address string }
	}
}

func (n node) internalIP() string {
	for _, address := range n.Status.Addresses {
		if address.Type == "InternalIP" {
			return address.Address
		}
	}
	return ""
}

// watchNodes calls handle for every Node and then for every change, until the
// service ends. After any error it starts again with every Node.
func watchNodes(ctx context.Context, api *client, handle func(n node, deleted bool) error) {
	for {
		err := watchNodesOnce(ctx, api, handle)
		if !pause(ctx, time.Second) {
			return
		}
		infof("Watching Nodes again after: %v", err)
	}
}

func watchNodesOnce(ctx context.Context, api *client, handle func(node, bool) error) error {
	body, err := api.open(ctx, http.MethodGet, nodesPath+"?watch=true&resourceVersion=0", nil)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	events := json.NewDecoder(body)
	for {
		var event struct {
			Type   string
			Object node
		}
		if err := events.Decode(&event); err != nil {
			return err
		}
		if err := handle(event.Object, event.Type == "DELETED"); err != nil {
			return err
		}
	}
}

// create adds an object unless it is already there.
func create(ctx context.Context, api *client, path string, value object) error {
	if err := api.call(ctx, http.MethodPost, path, value, nil); !hasStatus(err, http.StatusConflict) {
		return err
	}
	return nil
}

func kubeconfig(server string, caPEM []byte, user keyPair) []byte {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Appendf(nil, `apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: %s
    server: %s
  name: default
contexts:
- context:
    cluster: default
    user: default
  name: default
current-context: default
kind: Config
preferences: {}
users:
- name: default
  user:
    client-certificate-data: %s
    client-key-data: %s
`, encode(caPEM), server, encode(user.Cert), encode(user.Key))
}
