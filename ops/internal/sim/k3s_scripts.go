package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

const (
	unitDir        = "/etc/systemd/system/"
	configFile     = "/etc/rancher/k3s/config.yaml"
	defaultDataDir = "/var/lib/rancher/k3s"
	passwordFile   = "/etc/rancher/node/password"
)

// unitName is that of the host's k3s service, or "".
func (h *Host) unitName() string {
	for _, name := range []string{"k3s", "k3s-agent"} {
		if h.files[unitDir+name+".service"] != "" {
			return name
		}
	}
	return ""
}

func (h *Host) serviceState() string {
	enabled := map[bool]string{true: "enabled", false: "disabled"}[h.k3s.enabled]
	return fmt.Sprintf("ActiveState=%s UnitFileState=%s NRestarts=%d", cmp.Or(h.k3s.state, "inactive"), enabled, h.k3s.restarts)
}

// version is what a binary prints on this host, or "" if it does not run here.
func (h *Host) version(binary string) string {
	if words := strings.Fields(h.files[binary]); len(words) == 3 && words[2] == machines[h.hardware.Machine] {
		return words[1]
	}
	return ""
}

func (h *Host) observeK3s(in *invocation) error {
	unit := h.unitName()
	shown := slices.Concat(h.under(unitDir+"k3s"), h.under("/etc/rancher/k3s/"), h.under(stateDir+"/restoring"))
	for _, file := range h.under(snapshotsDir) {
		if path.Base(file) == "meta" && !strings.Contains(file, "/.") {
			shown = append(shown, file)
		}
	}
	if unit != "" {
		in.Say("unit", unitDir+unit+".service "+h.serviceState())
	}
	in.Say("config", configFile)
	if h.k3s.state != "" {
		in.Say("changed", fmt.Sprintf("/run/systemd/units/invocation:%s.service %d", unit, h.k3s.started.Unix()))
		for _, file := range slices.Concat(h.under(unitDir+"k3s"), h.under(configFile)) {
			in.Say("changed", fmt.Sprintf("%s %d", file, h.written[file].Unix()))
		}
	}
	command := h.command()
	for _, binary := range []string{command.binary, in.args[1], "/usr/local/bin/k3s"} {
		if h.files[binary] != "" {
			in.Say("binary", binary)
			in.Say("version", h.version(binary))
			for _, script := range h.under(binary + "-") {
				in.Say("exists", script)
			}
			break
		}
	}
	for _, dir := range slices.Compact([]string{in.args[0], defaultDataDir, command.dataDir()}) {
		in.Say("data-dir", dir)
		in.Say("free", fmt.Sprintf("%s %d %d", dir, h.hardware.FreeMiB, 1<<20))
		h.sayExisting(in, dir+"/server/db/etcd/member", dir+"/server/db/state.db")
		h.sayExisting(in, slices.Concat(h.under(dir+"/agent/images/"), h.under(dir+"/server/db/snapshots/"), h.under(dir+"/storage/"))...)
		shown = append(shown, dir+"/server/tls/server-ca.crt", dir+"/server/token", dir+"/server/agent-token", dir+"/agent/server-ca.crt", dir+"/agent/client-kubelet.crt")
	}
	h.sayExisting(in, passwordFile, stateDir)
	in.show(h, shown...)
	if h.changing {
		in.Say("changing", "")
	}
	if h.ciliumLinks {
		in.Say("cilium-links", "")
	}
	for _, port := range h.hardware.Listening {
		if h.k3s.state == "" {
			in.Say("listening", fmt.Sprintf("%04X", port))
		}
	}
	return nil
}

func (h *Host) sayExisting(in *invocation, paths ...string) {
	for _, file := range paths {
		if h.files[file] != "" || len(h.under(file+"/")) > 0 {
			in.Say("exists", file)
		}
	}
}

func (h *Host) install(in *invocation) error {
	binary := in.args[1] + "/k3s"
	if in.args[4] != Installer || h.files[binary] == "" {
		in.logf("[ERROR]  no executable k3s at %s", binary)
		return errors.New("the k3s installer failed; its last lines are above; mend the cause and apply again")
	}
	unit := h.writeUnit(binary, nil, in.args[:1])
	in.logf("[INFO]  wrote %s-killall.sh and %s-uninstall.sh", binary, path.Join(in.args[1], unit))
	in.logf("[INFO]  wrote and enabled %s%s.service", unitDir, unit)
	return nil
}

// writeUnit does what the installer does, in its layout. args starts with the role.
func (h *Host) writeUnit(binary string, env map[string]string, args []string) (unit string) {
	unit = map[string]string{"server": "k3s", "agent": "k3s-agent"}[args[0]]
	text := fmt.Sprintf("[Service]\nType=notify\nEnvironmentFile=-%s%s.service.env\nExecStart=%s \\\n    %s \\\n", unitDir, unit, binary, args[0])
	for _, arg := range args[1:] {
		text += "\t'" + arg + "' \\\n"
	}
	h.write(unitDir+unit+".service", text+"\n")
	var envText string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		envText += fmt.Sprintf("%s='%s'\n", name, strings.TrimSpace(env[name]))
	}
	h.write(unitDir+unit+".service.env", envText)
	h.write(binary+"-killall.sh", "#!/bin/sh\n")
	h.write(path.Join(path.Dir(binary), unit+"-uninstall.sh"), "#!/bin/sh\n")
	h.k3s.enabled = true
	return unit
}

// InstallByPlaybook prepares the host and installs k3s as the usual playbook
// does: with `sh install.sh ARGS`, which leaves the flags in the unit.
func (h *Host) InstallByPlaybook(version string, env map[string]string, args ...string) {
	h.locked(func() {
		h.write("/proc/swaps", swapsHeading)
		h.write("/etc/fstab", "/dev/sda1 / ext4 defaults 0 1\n")
		h.loadModule("overlay")
		h.loadModule("br_netfilter")
		h.write("/etc/modules-load.d/k8s.conf", "overlay\nbr_netfilter\n")
		h.write("/proc/sys/net/ipv4/ip_forward", "1\n")
		h.write("/etc/sysctl.d/k8s.conf", "net.bridge.bridge-nf-call-iptables=1\nnet.bridge.bridge-nf-call-ip6tables=1\nnet.ipv4.ip_forward=1\n")
		h.write("/usr/local/bin/k3s", Binary(version, machines[h.hardware.Machine]))
		h.writeUnit("/usr/local/bin/k3s", env, args)
		h.start()
	})
}

func (h *Host) service(in *invocation) error {
	if in.args[1] != h.unitName() {
		return fmt.Errorf("unit %s.service does not exist", in.args[1])
	}
	verb := in.args[0]
	if verb == "verified" { // a simulated job holds no longer than its start takes
		return nil
	}
	if verb == "look" {
		h.look(in)
		return nil
	}
	in.Say("now", h.now().Unix())
	if h.k3s.enabled = true; verb == "restart" {
		h.stop()
	}
	if verb != "enable" {
		h.k3s.restarts = 0
		h.start()
	}
	return nil
}

func (h *Host) look(in *invocation) {
	dir := stateDir + "/backup/" + in.args[3]
	if h.changing {
		in.Say("changing", "")
	}
	if result := h.files[dir+"/result"]; result != "" {
		in.Say("result", result)
	}
	for line := range strings.Lines(h.files[dir+"/log"]) {
		in.Say("failed-log", strings.TrimSpace(line))
	}
	in.Say("service", h.serviceState())
	for _, line := range h.k3s.journal {
		in.Say("log", line)
	}
}

func (h *Host) uninstall(in *invocation) error {
	binary, dataDir := in.args[0], in.args[2]
	if h.changing {
		return errors.New("a change is at work on this host; plan again when it has ended")
	}
	h.k3s.leaving, h.ciliumLinks = true, false
	h.stop()
	for line := range strings.Lines(h.files["/proc/mounts"]) {
		if mount := strings.Fields(line)[1]; strings.HasPrefix(mount, "/var/lib/kubelet/") {
			return fmt.Errorf("k3s is stopped, but %s is still mounted, and the uninstall would empty it; unmount it and destroy again", mount)
		}
	}
	h.removeAll(binary, path.Dir(binary)+"/.k3deck-", unitDir+"k3s", dataDir+"/", "/etc/rancher/", stateDir+"/")
	h.k3s = process{generation: h.k3s.generation}
	return nil
}
