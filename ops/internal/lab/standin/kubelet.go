//go:build lab

package main

import (
	"context"
	"strings"
)

func (a *agent) startKubelet(ctx context.Context) error {
	file := a.path("agent/etc/kubelet.json")
	err := writeJSON(file, object{
		"apiVersion":               "kubelet.config.k8s.io/v1beta1",
		"kind":                     "KubeletConfiguration",
		"authentication":           object{"x509": object{"clientCAFile": a.path("agent/client-ca.crt")}},
		"tlsCertFile":              a.path("agent/serving-kubelet.crt"),
		"tlsPrivateKeyFile":        a.path("agent/serving-kubelet.key"),
		"containerRuntimeEndpoint": "unix://" + containerdSocket,
		"clusterDNS":               strings.Split(a.settings["cluster-dns"], ","),
		"clusterDomain":            a.settings["cluster-domain"],
		"volumePluginDir":          "/var/lib/kubelet/volume-plugins",
		"failSwapOn":               false,
		"cgroupDriver":             "cgroupfs",
		"featureGates":             object{"KubeletInUserNamespace": true},
		"makeIPTablesUtilChains":   false, // there is no kube-proxy to use them
		// The disk is the machine's own: how full it is must not evict pods or delete images.
		"evictionHard":                object{"nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"},
		"imageGCHighThresholdPercent": 100,
	})
	if err != nil {
		return err
	}
	flags := map[string]string{
		"config":            file,
		"kubeconfig":        a.path("agent/kubelet.kubeconfig"),
		"hostname-override": a.nodeName,
		"node-ip":           strings.Join(a.nodeIPs, ","),
	}
	// The kubelet applies labels and taints only when it creates the Node.
	for own, kubelet := range map[string]string{"node-label": "node-labels", "node-taint": "register-with-taints", "resolv-conf": "resolv-conf"} {
		if value := a.cfg.get(own); value != "" {
			flags[kubelet] = value
		}
	}
	if err := a.start(kubeCommand("kubelet", flags, a.cfg.values["kubelet-arg"]...), 0); err != nil {
		return err
	}
	// After a restart the Node exists already, and so says nothing about this kubelet.
	return await(ctx, "for the kubelet", func() error { return canDial("tcp", "127.0.0.1:10250") })
}
