//go:build lab

package main

import "strings"

type flagKind int

const (
	scalar  flagKind = iota // the last value wins
	boolean                 // a scalar that needs no value
	list                    // values accumulate
)

// flagTable names flags by kind, separated by white space.
type flagTable map[flagKind]string

// The flags of the real k3s. Most have no effect here, but all are accepted.
var (
	commonFlags = flagTable{
		scalar: `config v vmodule log token token-file server data-dir node-name bind-address lb-server-port
			container-runtime-endpoint default-runtime image-service-endpoint
			image-credential-provider-bin-dir image-credential-provider-config
			pause-image snapshotter private-registry resolv-conf
			flannel-iface flannel-conf flannel-cni-conf vpn-auth vpn-auth-file`,
		boolean: `debug alsologtostderr with-node-id docker selinux protect-kernel-defaults rootless
			prefer-bundled-bin enable-pprof disable-default-registry-endpoint nonroot-devices`,
		list: `node-label node-taint node-ip node-external-ip node-internal-dns node-external-dns
			kubelet-arg kube-proxy-arg airgap-extra-registry`,
	}
	agentFlags = flagTable{
		boolean: `disable-apiserver-lb`,
	}
	serverFlags = flagTable{
		scalar: `https-listen-port supervisor-port apiserver-port apiserver-bind-address
			advertise-address advertise-port service-node-port-range cluster-domain
			flannel-backend egress-selector-mode servicelb-namespace
			write-kubeconfig write-kubeconfig-mode write-kubeconfig-group helm-job-image
			agent-token agent-token-file cluster-reset-restore-path
			datastore-endpoint datastore-cafile datastore-certfile datastore-keyfile
			etcd-snapshot-name etcd-snapshot-schedule-cron etcd-snapshot-reconcile-interval
			etcd-snapshot-retention etcd-snapshot-dir
			etcd-s3-endpoint etcd-s3-endpoint-ca etcd-s3-access-key etcd-s3-secret-key etcd-s3-session-token
			etcd-s3-bucket etcd-s3-bucket-lookup-type etcd-s3-region etcd-s3-folder etcd-s3-retention
			etcd-s3-proxy etcd-s3-config-secret etcd-s3-timeout
			default-local-storage-path system-default-registry secrets-encryption-provider`,
		boolean: `tls-san-security flannel-ipv6-masq flannel-external-ip cluster-init cluster-reset kine-tls
			etcd-expose-metrics etcd-disable-snapshots etcd-snapshot-compress
			etcd-s3 etcd-s3-skip-ssl-verify etcd-s3-insecure
			disable-scheduler disable-cloud-controller disable-kube-proxy disable-network-policy
			disable-helm-controller disable-apiserver disable-controller-manager disable-etcd disable-agent
			embedded-registry supervisor-metrics secrets-encryption`,
		list: `tls-san cluster-cidr service-cidr cluster-dns disable etcd-arg
			kube-apiserver-arg kube-controller-manager-arg kube-controller-arg kube-scheduler-arg
			kube-cloud-controller-manager-arg kube-cloud-controller-arg`,
	}
	toolFlags = flagTable{
		scalar:  `config log data-dir`,
		boolean: `debug alsologtostderr`,
	}
	snapshotFlags = flagTable{
		scalar:  `node-name etcd-token etcd-server name dir etcd-snapshot-dir`,
		boolean: `snapshot-compress etcd-snapshot-compress`,
	}
)

var commandFlags = map[string][]flagTable{
	"server":        {commonFlags, serverFlags},
	"agent":         {commonFlags, agentFlags},
	"etcd-snapshot": {toolFlags, snapshotFlags},
	"certificate":   {toolFlags},
}

var shortFlags = map[string]string{
	"c": "config", "l": "log", "t": "token", "s": "server", "d": "data-dir", "i": "node-ip", "o": "write-kubeconfig",
}

// flagVariables fill a flag that neither a file nor the command line sets.
var flagVariables = map[string]string{
	"debug":                 "K3S_DEBUG",
	"token":                 "K3S_TOKEN",
	"token-file":            "K3S_TOKEN_FILE",
	"agent-token":           "K3S_AGENT_TOKEN",
	"agent-token-file":      "K3S_AGENT_TOKEN_FILE",
	"server":                "K3S_URL",
	"data-dir":              "K3S_DATA_DIR",
	"node-name":             "K3S_NODE_NAME",
	"lb-server-port":        "K3S_LB_SERVER_PORT",
	"resolv-conf":           "K3S_RESOLV_CONF",
	"selinux":               "K3S_SELINUX",
	"write-kubeconfig":      "K3S_KUBECONFIG_OUTPUT",
	"write-kubeconfig-mode": "K3S_KUBECONFIG_MODE",
	"cluster-init":          "K3S_CLUSTER_INIT",
	"cluster-reset":         "K3S_CLUSTER_RESET",
	"datastore-endpoint":    "K3S_DATASTORE_ENDPOINT",
}

var flagDefaults = map[string]string{
	"data-dir":                    "/var/lib/rancher/k3s",
	"https-listen-port":           "6443",
	"lb-server-port":              "6444",
	"etcd-server":                 "https://127.0.0.1:6443",
	"cluster-cidr":                "10.42.0.0/16",
	"service-cidr":                "10.43.0.0/16",
	"service-node-port-range":     "30000-32767",
	"cluster-domain":              "cluster.local",
	"flannel-backend":             "vxlan",
	"egress-selector-mode":        "agent",
	"secrets-encryption-provider": "aescbc",
	"write-kubeconfig":            defaultKubeconfig,
	"write-kubeconfig-mode":       "0600",
	"pause-image":                 "rancher/mirrored-pause:3.6",
	"private-registry":            "/etc/rancher/k3s/registries.yaml",
}

// secretNames are the flags and variables whose values a Node's annotations hide.
var secretNames = strings.Fields(`--token -t --agent-token --datastore-endpoint --vpn-auth
	--etcd-s3-access-key --etcd-s3-secret-key K3S_TOKEN K3S_AGENT_TOKEN K3S_DATASTORE_ENDPOINT K3S_VPN_AUTH`)

// flagsOf returns the long flags of a command.
func flagsOf(command string) map[string]flagKind {
	kinds := map[string]flagKind{}
	for _, table := range commandFlags[command] {
		for kind, names := range table {
			for _, name := range strings.Fields(names) {
				kinds[name] = kind
			}
		}
	}
	return kinds
}
