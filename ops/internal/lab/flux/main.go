//go:build lab

// Command flux is the stand-in for the program in each of Flux's images.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/k3deck/k3deck/ops/internal/fluxstandin"
	"github.com/k3deck/k3deck/ops/internal/lab/podapi"
)

const (
	// probeAddress is where Flux's real manifests have the kubelet knock.
	probeAddress = ":9440"
	// pollInterval stands in for a watch.
	pollInterval = 300 * time.Millisecond
)

func main() {
	log.SetFlags(0)
	// The kernel gives a container's first process no default action for a signal.
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	api, err := podapi.Connect(podapi.FirstServer)
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, DialContext: services{api}.dial}}
	controller := fluxstandin.Controller{
		Part: os.Getenv(fluxstandin.PartVariable), Namespace: os.Getenv("RUNTIME_NAMESPACE"), Args: os.Args[1:],
		API: newClusterAPI(api, os.Getenv(fluxstandin.PartVariable)), Fetch: clone, Artifacts: &fluxstandin.Artifacts{},
		Download: func(url string) (map[string]string, error) { return fluxstandin.Download(client, url) },
		Lag:      pollInterval / 2, Retry: 500 * time.Millisecond, Log: os.Stdout,
	}
	healthy := func(http.ResponseWriter, *http.Request) {}
	storage := http.NewServeMux()
	storage.HandleFunc("/{$}", healthy)
	storage.Handle("/", controller.Artifacts)
	go func() { log.Fatal(http.ListenAndServe(fmt.Sprint(":", fluxstandin.ArtifactPort), storage)) }()
	go func() { log.Fatal(http.ListenAndServe(probeAddress, http.HandlerFunc(healthy))) }()
	// A step is never cut short, as kustomize-controller may be replacing itself.
	for ticks := time.Tick(pollInterval); ; {
		if _, err := controller.Step(time.Now()); err != nil {
			log.Print(err)
		}
		select {
		case <-ticks:
		case <-stop:
			return
		}
	}
}

// services stands in for DNS and kube-proxy.
type services struct{ api *podapi.API }

// dial takes NAME.NAMESPACE.svc.DOMAIN:PORT, and connects to the first ready pod behind that Service.
func (s services) dial(ctx context.Context, network, address string) (net.Conn, error) {
	name, rest, _ := strings.Cut(address, ".")
	namespace, _, _ := strings.Cut(rest, ".")
	var slices struct {
		Items []struct {
			Ports     []struct{ Port int }
			Endpoints []struct {
				Addresses  []string
				Conditions struct{ Ready bool }
			}
		}
	}
	if err := s.api.Get("/apis/discovery.k8s.io/v1/namespaces/"+namespace+"/endpointslices?labelSelector=kubernetes.io/service-name="+name, &slices); err != nil {
		return nil, err
	}
	for _, slice := range slices.Items {
		for _, endpoint := range slice.Endpoints {
			if endpoint.Conditions.Ready && len(slice.Ports) > 0 {
				return new(net.Dialer).DialContext(ctx, network, fmt.Sprint(endpoint.Addresses[0], ":", slice.Ports[0].Port))
			}
		}
	}
	return nil, errors.New("dial tcp " + address + ": connect: connection refused")
}
