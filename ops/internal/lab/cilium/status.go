//go:build lab

package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"strings"
	"time"
)

// failureFile is /run/cilium/fail-controller on the host. While it exists, a controller fails with its text.
const failureFile = "/var/run/cilium/fail-controller"

func (a *agent) report(content func() any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if err := json.NewEncoder(w).Encode(content()); err != nil {
			log.Printf("level=warning msg=%q", err)
		}
	}
}

func (a *agent) status() any {
	kubernetes, hubble, replacement := object{"state": "Ok"}, object{"state": "Disabled"}, "False"
	if a.apiError != nil {
		kubernetes = object{"state": "Failure", "msg": a.apiError.Error()}
	}
	if a.config["enable-hubble"] == "true" {
		hubble["state"] = "Ok"
	}
	if a.config["kube-proxy-replacement"] == "true" {
		replacement = "True"
	}
	controller := object{"success-count": 1}
	if message, err := os.ReadFile(failureFile); err == nil {
		controller["consecutive-failure-count"] = 3
		controller["last-failure-msg"] = strings.TrimSpace(string(message))
		controller["last-failure-timestamp"] = time.Now().UTC().Format(time.RFC3339)
	}
	return object{
		"cilium":                 object{"state": "Ok", "msg": version},
		"kvstore":                object{"state": "Disabled"},
		"cluster":                object{"ciliumHealth": object{"state": "Ok"}},
		"kubernetes":             kubernetes,
		"hubble":                 hubble,
		"kube-proxy-replacement": object{"mode": replacement},
		"controllers":            []object{{"name": "sync-host-ips", "status": controller}},
	}
}

// endpoints lists the host's own endpoint, and one for each pod.
func (a *agent) endpoints() any {
	list := []object{{"id": 1, "status": object{"state": "ready"}}}
	for i, p := range a.pods {
		list = append(list, object{"id": i + 2, "status": object{
			"state":                "ready",
			"external-identifiers": object{"k8s-namespace": p.Metadata.Namespace, "k8s-pod-name": p.Metadata.Name},
		}})
	}
	return list
}
