//go:build lab

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
)

const nodePasswordFile = "/etc/rancher/node/password"

// agent is the part of k3s that runs pods, on servers too.
type agent struct {
	*service
	apiURL   string    // on loopback: the API server itself, or the balancer
	balancer *balancer // nil on a server
	settings clusterSettings
	api      *client
}

func runAgent(ctx context.Context, svc *service) error {
	tok, err := svc.cfg.token("token")
	if err != nil {
		return err
	}
	if tok.password == "" && !exists(svc.path("agent/client-kubelet.crt")) {
		return errors.New("--token is required")
	}
	if svc.cfg.get("server") == "" {
		return errors.New("--server is required")
	}
	lb, err := svc.startBalancer()
	if err != nil {
		return err
	}
	a := &agent{service: svc, apiURL: lb.url, balancer: lb}
	if err := a.join(ctx, lb.url, tok); err != nil {
		return err
	}
	if err := a.startNode(ctx); err != nil {
		return err
	}
	infof("k3s agent is up and running")
	return notifyReady()
}

// join gets the node's certificates. It retries for ever, even with a wrong token.
func (a *agent) join(ctx context.Context, supervisorURL string, tok token) error {
	password, err := readOrCreate(nodePasswordFile, randomHex(16))
	if err != nil {
		return err
	}
	var identity keyPair
	if tok.password == "" {
		if identity, err = readKeyPair(a.path("agent/client-kubelet")); err != nil {
			return err
		}
	}
	var caPEM []byte
	var answer joinAnswer
	err = await(ctx, "to retrieve agent configuration; server is not ready", func() error {
		supervisor, ca, err := dialSupervisor(ctx, supervisorURL, tok, identity)
		if err != nil {
			return err
		}
		caPEM = ca
		return supervisor.call(ctx, http.MethodPost, joinPath, joinRequest{a.nodeName, password, a.nodeIPs}, &answer)
	})
	if err != nil {
		return err
	}
	config, err := clientTLS(caPEM, answer.Controller)
	a.settings, a.api = answer.Settings, newClient(a.apiURL, config)
	return errors.Join(err,
		writeFile(a.path("agent/server-ca.crt"), caPEM, 0o600),
		writeFile(a.path("agent/client-ca.crt"), answer.ClientCA, 0o600),
		answer.KubeletClient.write(a.path("agent/client-kubelet")),
		answer.KubeletServing.write(a.path("agent/serving-kubelet")),
		writeFile(a.path("agent/kubelet.kubeconfig"), kubeconfig(a.apiURL, caPEM, answer.KubeletClient), 0o600),
	)
}

// startNode returns once the Node exists and is annotated; it need not be Ready.
func (a *agent) startNode(ctx context.Context) error {
	if err := a.startContainerd(ctx); err != nil {
		return fmt.Errorf("failed to start containerd: %w", err)
	}
	if err := a.startKubelet(ctx); err != nil {
		return err
	}
	go watchNodes(ctx, a.api, func(n node, deleted bool) error {
		var err error
		if a.balancer != nil {
			err = a.balancer.update(n, deleted)
		}
		return errors.Join(err, a.updateNetwork(n, deleted))
	})

	annotations, err := configAnnotations(a.cfg.args, os.Environ())
	if err != nil {
		return err
	}
	annotations["k3s.io/hostname"] = a.nodeName
	annotations["k3s.io/internal-ip"] = a.nodeIPs[0]
	patch := object{"metadata": object{"annotations": annotations, "labels": object{"node.kubernetes.io/instance-type": "k3s"}}}
	return await(ctx, "for the Node to be registered", func() error {
		return a.api.call(ctx, http.MethodPatch, nodesPath+"/"+a.nodeName, patch, nil)
	})
}
