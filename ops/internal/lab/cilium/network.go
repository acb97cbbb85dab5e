//go:build lab

package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
)

// The chart mounts the host's /usr, so that the image needs neither program.
const (
	ipProgram       = "/usr/bin/ip"
	iptablesProgram = "/usr/sbin/xtables-nft-multi"
)

const cniFile = "/host/etc/cni/net.d/05-cilium.conflist"

// routeMark is the protocol number by which the stand-in killall script finds routes to pods.
const routeMark = "77"

func execute(program, args string) error {
	if output, err := exec.Command(program, strings.Fields(args)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w: %s", program, args, err, output)
	}
	return nil
}

// addLinks makes the links that an uninstall must remove. No traffic uses them.
func addLinks() error {
	for name, kind := range map[string]string{"cilium_host": "veth peer name cilium_net", "cilium_vxlan": "vxlan external dstport 8472"} {
		if _, err := net.InterfaceByName(name); err == nil {
			continue
		}
		if err := execute(ipProgram, "link add "+name+" type "+kind); err != nil {
			return err
		}
	}
	return nil
}

// addRules makes the rules that an uninstall must remove. They let everything pass.
func addRules() error {
	for _, command := range []string{"iptables", "ip6tables"} {
		for table, hook := range map[string]string{"filter": "FORWARD", "mangle": "PREROUTING"} {
			chain := "CILIUM_" + hook
			for _, step := range []struct{ check, add string }{
				{"-S " + chain, "-N " + chain},
				{"-C " + hook + " -j " + chain, "-A " + hook + " -j " + chain},
			} {
				prefix := command + " -t " + table + " "
				if execute(iptablesProgram, prefix+step.check) == nil {
					continue
				}
				if err := execute(iptablesProgram, prefix+step.add); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (a *agent) addRoutes(nodes []node) error {
	for _, n := range nodes {
		for _, address := range n.Status.Addresses {
			podRange := n.Spec.PodCIDR
			if n.Metadata.Name == a.nodeName || podRange == "" || address.Type != "InternalIP" || a.routes[podRange] == address.Address {
				continue
			}
			if err := execute(ipProgram, "route replace "+podRange+" via "+address.Address+" proto "+routeMark); err != nil {
				return err
			}
			a.routes[podRange] = address.Address
		}
	}
	return nil
}

// writeCNIFile turns the Node Ready. It renames, because containerd reads the file as soon as it appears.
func writeCNIFile(podRange string) error {
	data, err := json.Marshal(object{
		"cniVersion": "0.4.0",
		"name":       "cilium",
		"plugins": []object{{
			"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
			"ipam": object{"type": "host-local", "subnet": podRange},
		}},
	})
	if err != nil {
		return err
	}
	if err := os.WriteFile(cniFile+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(cniFile+".new", cniFile)
}
