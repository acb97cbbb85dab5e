// Package k3s observes, installs, reconfigures and uninstalls k3s.
package k3s

import (
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// kind says how the values of a flag combine.
type kind int

const (
	scalar  kind = iota // the last value wins
	boolean             // the same, but needs no value on a command line
	tuple               // values accumulate, and only make sense together, as an IPv4 and an IPv6 range do
	set                 // values accumulate, and each stands alone
	pairs               // the same, but each is NAME=VALUE
)

func (k kind) isList() bool { return k == set || k == pairs }

type flag struct {
	kind       kind
	serverOnly bool
}

// flags holds the flags of `k3s server` and `k3s agent`. One that is missing
// here still works: it gets a warning, and is not verified after a restart.
var flags = func() map[string]flag {
	all := map[string]flag{}
	add := func(kind kind, serverOnly bool, names string) {
		for name := range strings.FieldsSeq(names) {
			all[name] = flag{kind, serverOnly}
		}
	}
	add(scalar, false, `config v vmodule log token token-file server data-dir node-name lb-server-port bind-address
		container-runtime-endpoint image-service-endpoint default-runtime pause-image snapshotter private-registry
		resolv-conf flannel-iface flannel-conf flannel-cni-conf image-credential-provider-bin-dir
		image-credential-provider-config vpn-auth vpn-auth-file`)
	add(boolean, false, `debug alsologtostderr with-node-id selinux protect-kernel-defaults docker rootless enable-pprof
		prefer-bundled-bin disable-default-registry-endpoint nonroot-devices disable-apiserver-lb`)
	add(tuple, false, `node-ip node-external-ip`)
	add(set, false, `node-internal-dns node-external-dns airgap-extra-registry`)
	add(pairs, false, `node-label node-taint kubelet-arg kube-proxy-arg`)

	add(scalar, true, `https-listen-port supervisor-port apiserver-port apiserver-bind-address advertise-address
		advertise-port service-node-port-range cluster-domain flannel-backend egress-selector-mode servicelb-namespace
		write-kubeconfig write-kubeconfig-mode write-kubeconfig-group helm-job-image agent-token agent-token-file
		cluster-reset-restore-path datastore-endpoint datastore-cafile datastore-certfile datastore-keyfile
		etcd-snapshot-name etcd-snapshot-schedule-cron etcd-snapshot-reconcile-interval etcd-snapshot-retention
		etcd-snapshot-dir etcd-s3-endpoint etcd-s3-endpoint-ca etcd-s3-access-key etcd-s3-secret-key
		etcd-s3-session-token etcd-s3-bucket etcd-s3-bucket-lookup-type etcd-s3-region etcd-s3-folder etcd-s3-retention
		etcd-s3-proxy etcd-s3-config-secret etcd-s3-timeout default-local-storage-path system-default-registry
		secrets-encryption-provider`)
	add(boolean, true, `cluster-init cluster-reset tls-san-security flannel-ipv6-masq flannel-external-ip
		etcd-expose-metrics etcd-disable-snapshots etcd-snapshot-compress etcd-s3 etcd-s3-skip-ssl-verify etcd-s3-insecure
		disable-scheduler disable-cloud-controller disable-kube-proxy disable-network-policy disable-helm-controller
		disable-apiserver disable-controller-manager disable-etcd disable-agent embedded-registry supervisor-metrics
		secrets-encryption kine-tls`)
	add(tuple, true, `cluster-cidr service-cidr cluster-dns`)
	add(set, true, `tls-san disable`)
	add(pairs, true, `kube-apiserver-arg etcd-arg kube-controller-manager-arg kube-scheduler-arg
		kube-cloud-controller-manager-arg helm-controller-arg`)
	return all
}()

var aliases = map[string]string{
	"c": "config", "l": "log", "t": "token", "s": "server", "d": "data-dir", "i": "node-ip", "o": "write-kubeconfig",
	"kube-controller-arg": "kube-controller-manager-arg", "kube-cloud-controller-arg": "kube-cloud-controller-manager-arg",
}

// envFlags maps the variables that k3s reads to their flags.
var envFlags = map[string]string{
	"K3S_URL": "server", "K3S_TOKEN": "token", "K3S_TOKEN_FILE": "token-file",
	"K3S_AGENT_TOKEN": "agent-token", "K3S_AGENT_TOKEN_FILE": "agent-token-file",
	"K3S_NODE_NAME": "node-name", "K3S_DATA_DIR": "data-dir", "K3S_CLUSTER_INIT": "cluster-init",
	"K3S_KUBECONFIG_OUTPUT": "write-kubeconfig", "K3S_KUBECONFIG_MODE": "write-kubeconfig-mode",
	"K3S_KUBECONFIG_GROUP": "write-kubeconfig-group", "K3S_RESOLV_CONF": "resolv-conf", "K3S_SELINUX": "selinux",
	"K3S_DATASTORE_ENDPOINT": "datastore-endpoint", "K3S_DATASTORE_CAFILE": "datastore-cafile",
	"K3S_DATASTORE_CERTFILE": "datastore-certfile", "K3S_DATASTORE_KEYFILE": "datastore-keyfile",
	"K3S_LB_SERVER_PORT": "lb-server-port", "K3S_DEBUG": "debug", "K3S_VPN_AUTH": "vpn-auth",
}

const (
	defaultDataDir    = "/var/lib/rancher/k3s"
	defaultConfigFile = "/etc/rancher/k3s/config.yaml"
	defaultBinDir     = "/usr/local/bin"
)

// defaults lets an inventory spell a default out without causing a restart.
var defaults = map[string]string{
	"data-dir": defaultDataDir, "https-listen-port": "6443", "lb-server-port": "6444",
	"cluster-cidr": "10.42.0.0/16", "service-cidr": "10.43.0.0/16", "cluster-domain": "cluster.local",
	"flannel-backend": "vxlan", "egress-selector-mode": "agent", "tls-san-security": "true",
	"secrets-encryption-provider": "aescbc", "write-kubeconfig-mode": "0600",
	"private-registry": "/etc/rancher/k3s/registries.yaml",
}

var (
	// joinKeys say how a node entered its cluster. k3deck writes them once, and keeps them.
	joinKeys = []string{"server", "token", "cluster-init"}

	// fixedKeys cannot change on a node that has joined: its data or its identity rests on them.
	fixedKeys = []string{"cluster-cidr", "service-cidr", "cluster-dns", "cluster-domain", "flannel-backend", "data-dir",
		"datastore-endpoint", "secrets-encryption", "secrets-encryption-provider", "agent-token", "node-name", "with-node-id",
		"https-listen-port", "disable-etcd", "disable-apiserver", "disable-agent"}

	// criticalKeys must be the same on all servers, or k3s refuses the join. So must disable=servicelb.
	criticalKeys = []string{"agent-token", "cluster-cidr", "cluster-dns", "cluster-domain", "service-cidr",
		"disable-cloud-controller", "disable-helm-controller", "disable-network-policy", "disable-kube-proxy",
		"egress-selector-mode", "embedded-registry", "flannel-backend", "flannel-external-ip", "flannel-ipv6-masq",
		"secrets-encryption", "secrets-encryption-provider", "datastore-endpoint"}

	// unitKeys stay on the unit's command line: k3s needs them before it reads its configuration.
	unitKeys = []string{"config", "data-dir"}

	// liveKeys are changed through the API, with no restart.
	liveKeys = []string{"node-label", "node-taint"}

	// commaKeys also take several values in one, separated by commas.
	commaKeys = []string{"disable", "tls-san", "node-label", "node-taint", "node-internal-dns", "node-external-dns"}

	secretKeys = []string{"token", "agent-token", "datastore-endpoint", "vpn-auth",
		"etcd-s3-access-key", "etcd-s3-secret-key", "etcd-s3-session-token"}
)

// essential keys are never reported as unlisted, and never dropped: the node needs them to stay in its cluster.
func essential(key string) bool {
	return slices.Contains(joinKeys, key) || slices.Contains(fixedKeys, key) ||
		key == "token-file" || key == "agent-token-file" || key == "config" ||
		strings.HasPrefix(key, "datastore-") || flags[key].kind == tuple
}

func known(key string) bool {
	_, ok := flags[key]
	return ok
}

// nearestFlag returns the flag that key may be a misspelling of, or "".
func nearestFlag(key string) string {
	nearest, best := "", 4
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		if distance := levenshtein.ComputeDistance(strings.ToLower(key), name); distance < best && distance < len(name)/2 {
			nearest, best = name, distance
		}
	}
	return nearest
}
