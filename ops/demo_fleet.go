package ops

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/flux"
	"github.com/k3deck/k3deck/ops/internal/sim"
)

// refusedRelease is a change to stage that a policy refuses, which leaves a revision to roll back from.
const refusedRelease = `{"helm_releases": [{"name": "front", "namespace": "shop", "repository": "https://charts.example.com", "chart": "web", "version": "2.0.0",
	"values": {"replicas": 2, "message": "Hello from stage", "password": "correct-horse", "image": {"tag": "latest"}}}]}`

// applyToDemo returns how the run ended, or as err why it did not start.
func applyToDemo(hosts *sim.Fleet, dir string, request ApplyRequest, extraVars ...string) (outcome, err error) {
	s, err := openSimulated(Options{Inventory: inventory.Options{Dir: dir, ExtraVars: append(extraVars, "k3deck_readonly=false")}}, hosts, dir)
	if err != nil {
		return nil, err
	}
	plan, err := s.PlanApply(context.Background(), request)
	if err != nil {
		return nil, err
	}
	run, err := plan.Start(context.Background(), "")
	if err != nil {
		return nil, err
	}
	return run.Wait(), nil
}

// buildDemoFleet gives the demo its past: dev is bare, prod and stage were installed by
// k3deck, and test by a playbook. Cilium is well on prod, and sick on stage. AWX is on test, and Flux on stage.
func buildDemoFleet(hosts *sim.Fleet, dir string) error {
	withoutFlux := ApplyRequest{Cluster: "stage", Only: slices.DeleteFunc(slices.Clone(applyStages), func(stage string) bool { return stage == flux.Stage })}
	var prodErr error
	var installing sync.WaitGroup
	installing.Go(func() { prodErr = errors.Join(applyToDemo(hosts, dir, ApplyRequest{Cluster: "prod"})) })
	stageErr := errors.Join(applyToDemo(hosts, dir, withoutFlux))
	if installing.Wait(); prodErr != nil || stageErr != nil {
		return errors.Join(prodErr, stageErr)
	}
	hosts.SetAPIFault(func(request *http.Request) error {
		if request.Method == http.MethodPatch && strings.HasSuffix(request.URL.Path, "/deployments/front") {
			return apierrors.NewBadRequest(`admission webhook "policy.example.com" denied the request: the image tag latest is not allowed`)
		}
		return nil
	})
	if _, err := applyToDemo(hosts, dir, withoutFlux, refusedRelease); err != nil {
		return err
	}
	hosts.SetAPIFault(nil)
	hosts.Host("stage-worker-01", "192.0.2.121").FailCiliumController("sync-host-ips", "cannot update the BPF map cilium_ipcache: no space left on device")

	const version = "v1.33.4+k3s1"
	hosts.Host("prod-master-01", "203.0.113.11").Deploy(sim.Workload{Namespace: "shop", Name: "web", Replicas: 5, MinAvailable: 4, MilliCPU: 250, Mebibytes: 256})
	stage := hosts.Host("stage-master-01", "192.0.2.111")
	stage.Deploy(sim.Workload{Namespace: "shop", Name: "web", Replicas: 3, MinAvailable: 2, MilliCPU: 250, Mebibytes: 256})
	stage.InstallSealedSecrets("sealed-secrets", "sealed-secrets")
	hosts.Host("prod-master-01", "203.0.113.11").InstallSealedSecrets("kube-system", "sealed-secrets-controller")
	// One replica that must always be there: its drain is blocked.
	stage.Deploy(sim.Workload{Namespace: "shop", Name: "db", Replicas: 1, MinAvailable: 1, StartOn: "stage-worker-02"})

	server := hosts.Host("test-master-01", "198.51.100.11")
	server.InstallByPlaybook(version, nil, "server", "--disable", "traefik", "--write-kubeconfig-mode", "644")
	var agents []*sim.Host
	for i := 1; i <= 3; i++ {
		agent := hosts.Host(fmt.Sprintf("test-worker-%02d", i), fmt.Sprintf("198.51.100.2%d", i))
		agent.InstallByPlaybook(version, map[string]string{"K3S_URL": "https://198.51.100.11:6443", "K3S_TOKEN": server.File("/var/lib/rancher/k3s/server/token")}, "agent")
		agents = append(agents, agent)
	}
	agents[0].SetFile("/proc/sys/net/ipv4/ip_forward", "0\n")
	agents[2].SetDown(true)
	return errors.Join(installDemoAWX(hosts, server), installDemoFlux(stage))
}

// installDemoAWX is an install by hand, with the usual faults: most images float, one
// has moved since its pods started, and the operator ignores postgres_image_version.
func installDemoAWX(hosts *sim.Fleet, server *sim.Host) error {
	defer hosts.MoveTag("docker.io/redis:7")
	return errors.Join(
		server.ApplyByHand(`{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: nginx}, spec: {controller: k8s.io/ingress-nginx}}`),
		server.InstallAWXByHand(sim.AWX{OperatorImage: "quay.io/ansible/awx-operator:2.19.1", ProxyImage: "quay.io/brancz/kube-rbac-proxy:v0.15.0",
			Spec: `{image: quay.io/ansible/awx, image_version: 24.6.1, postgres_image_version: "20260708",
				ingress_type: ingress, ingress_class_name: nginx, ingress_hosts: [{hostname: awx.test.example.com}]}`}))
}
