//go:build lab

package main

import (
	"fmt"
	"os/exec"
)

// routeMark is an unassigned routing protocol number, by which the killall script finds the routes.
const routeMark = "77"

func (a *agent) hasFlannel() bool { return a.settings["flannel-backend"] != "none" }

// cniConfigDir is where containerd looks for a pod network. While it is empty the Node is NotReady.
func (a *agent) cniConfigDir() string {
	if a.hasFlannel() {
		return a.path("agent/etc/cni/net.d")
	}
	return "/etc/cni/net.d"
}

// updateNetwork plays flannel: a bridge for this node's pod range, and a route to each other one.
func (a *agent) updateNetwork(n node, deleted bool) error {
	switch {
	case !a.hasFlannel() || n.Spec.PodCIDR == "" || n.internalIP() == "":
		return nil
	case n.Metadata.Name == a.nodeName:
		return writeJSON(a.cniConfigDir()+"/10-flannel.conflist", object{
			"cniVersion": "0.4.0",
			"name":       "cbr0",
			"plugins": []object{{
				"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
				"ipam": object{"type": "host-local", "subnet": n.Spec.PodCIDR},
			}},
		})
	case deleted:
		return ipRoute("flush", "exact", n.Spec.PodCIDR)
	default:
		return ipRoute("replace", n.Spec.PodCIDR, "via", n.internalIP(), "proto", routeMark)
	}
}

func ipRoute(args ...string) error {
	if output, err := exec.Command("ip", append([]string{"route"}, args...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("ip route %v: %w: %s", args, err, output)
	}
	return nil
}
