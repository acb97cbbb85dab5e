//go:build lab

package main

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/k3deck/k3deck/ops/internal/lab/podapi"
)

type metadata struct{ Name, Namespace, UID string }

type node struct {
	Metadata metadata
	Spec     struct{ PodCIDR string }
	Status   struct {
		Addresses []struct{ Type, Address string }
	}
}

type pod struct {
	Metadata metadata
	Spec     struct{ HostNetwork bool }
	Status   struct{ Phase, PodIP string }
}

// agent gives one node a pod network.
type agent struct {
	api       *podapi.API
	nodeName  string
	config    map[string]string // as it was at the start
	routes    map[string]string // another node's pod range to that node's address
	published map[string]bool   // the UIDs of pods that have a CiliumEndpoint

	mu       sync.Mutex
	pods     []pod // those on this node's pod network
	apiError error // of the last look at the cluster
}

func runAgent() error {
	if strings.Contains(version, "crash") {
		return fmt.Errorf("the agent %s is broken on purpose", version)
	}
	config, err := readConfig()
	if err != nil {
		return err
	}
	a := &agent{nodeName: os.Getenv("K8S_NODE_NAME"), config: config, routes: map[string]string{}, published: map[string]bool{}}
	if a.api, err = connect(); err != nil {
		return err
	}
	podRange, err := a.awaitPodRange()
	if err != nil {
		return err
	}
	if err := errors.Join(addLinks(), addRules()); err != nil {
		return err
	}
	a.follow()
	if err := writeCNIFile(podRange); err != nil {
		return err
	}
	go func() {
		for range time.Tick(2 * time.Second) {
			a.follow()
		}
	}()
	mux := http.NewServeMux()
	mux.Handle("GET /status", a.report(a.status))
	mux.Handle("GET /endpoints", a.report(a.endpoints))
	return serveReady(agentAddress, mux)
}

func readConfig() (map[string]string, error) {
	config := map[string]string{}
	for _, key := range []string{"kube-proxy-replacement", "enable-hubble"} {
		value, err := os.ReadFile("/tmp/cilium/config-map/" + key)
		if err != nil {
			return nil, err
		}
		config[key] = string(value)
	}
	return config, nil
}

func (a *agent) awaitPodRange() (string, error) {
	var own node
	err := podapi.Retry(30*time.Second, func() error {
		err := a.api.Call(http.MethodGet, "/api/v1/nodes/"+a.nodeName, nil, &own)
		if err == nil && own.Spec.PodCIDR == "" {
			return fmt.Errorf("the Node %s has no podCIDR", a.nodeName)
		}
		return err
	})
	return own.Spec.PodCIDR, err
}

// follow takes one look at the cluster. What fails is tried again at the next.
func (a *agent) follow() {
	var nodes struct{ Items []node }
	var pods struct{ Items []pod }
	err := a.api.Call(http.MethodGet, "/api/v1/nodes?resourceVersion=0", nil, &nodes)
	if err == nil {
		err = a.api.Call(http.MethodGet, "/api/v1/pods?resourceVersion=0&fieldSelector=spec.nodeName="+a.nodeName, nil, &pods)
	}
	var managed []pod
	for _, p := range pods.Items {
		if !p.Spec.HostNetwork && p.Status.PodIP != "" && (p.Status.Phase == "Running" || p.Status.Phase == "Pending") {
			managed = append(managed, p)
		}
	}
	a.mu.Lock()
	if a.apiError = err; err == nil {
		a.pods = managed
	}
	a.mu.Unlock()
	if err := errors.Join(err, a.addRoutes(nodes.Items), a.publish(managed)); err != nil {
		log.Printf("level=warning msg=%q", err)
	}
}

// publish gives each pod a CiliumEndpoint, which goes when its owner does.
func (a *agent) publish(pods []pod) error {
	for _, p := range pods {
		if a.published[p.Metadata.UID] {
			continue
		}
		owner := object{"apiVersion": "v1", "kind": "Pod", "name": p.Metadata.Name, "uid": p.Metadata.UID}
		err := a.api.Call(http.MethodPost, "/apis/cilium.io/v2/namespaces/"+p.Metadata.Namespace+"/ciliumendpoints", object{
			"apiVersion": "cilium.io/v2",
			"kind":       "CiliumEndpoint",
			"metadata":   object{"name": p.Metadata.Name, "ownerReferences": []object{owner}},
			"status":     object{"state": "ready"},
		}, nil)
		// One that exists may belong to an earlier pod of this name, and be about to go.
		if err != nil && !errors.Is(err, podapi.ErrExists) {
			return err
		}
		a.published[p.Metadata.UID] = err == nil
	}
	return nil
}
