//go:build lab

package main

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"net/http"
	"slices"
	"strconv"
)

// The leaf certificates in server/tls.
const (
	apiServingCert = "serving-kube-apiserver"
	apiClientCert  = "client-kube-apiserver"
	adminCert      = "client-admin"
	proxyCert      = "client-auth-proxy"
)

// controllerUser is who the stand-in is to the API server on every node.
const controllerUser = "system:k3s-controller"

func (s *server) tlsPath(name string) string { return s.path("server/tls", name) }

func (s *server) advertiseAddress() string {
	return cmp.Or(s.cfg.get("advertise-address"), s.nodeIPs[0])
}

func (s *server) writeCertificates(context.Context) error {
	for name, pair := range s.cas {
		if err := pair.write(s.tlsPath(name)); err != nil {
			return err
		}
	}
	hosts := slices.Concat(s.nodeIPs, s.cfg.split("node-external-ip"), s.cfg.split("tls-san"), []string{
		s.nodeName, s.advertiseAddress(), s.cfg.get("bind-address"), serviceAddress(s.cfg, 1),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + s.settings["cluster-domain"],
	})
	for _, leaf := range []struct {
		name, ca string
		template *x509.Certificate
	}{
		{apiServingCert, serverCA, servingCert("kube-apiserver", hosts)},
		{apiClientCert, clientCA, clientCert("system:apiserver", "system:masters")},
		{adminCert, clientCA, clientCert("system:admin", "system:masters")},
		{proxyCert, requestHeaderCA, clientCert("system:auth-proxy")},
	} {
		if _, err := s.cas[leaf.ca].ensure(s.tlsPath(leaf.name), leaf.template); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) startAPIServer(ctx context.Context) error {
	if defect == exitsAfterOpening {
		return errDefect
	}
	err := s.start(kubeCommand("kube-apiserver", map[string]string{
		"bind-address":                       "127.0.0.1",
		"secure-port":                        strconv.Itoa(s.port + 1),
		"advertise-address":                  s.advertiseAddress(),
		"etcd-servers":                       s.datastoreURL(),
		"service-cluster-ip-range":           s.cfg.get("service-cidr"),
		"service-node-port-range":            s.cfg.get("service-node-port-range"),
		"allow-privileged":                   "true",
		"anonymous-auth":                     "false",
		"authorization-mode":                 "Node,RBAC",
		"enable-admission-plugins":           "NodeRestriction",
		"profiling":                          "false",
		"tls-cert-file":                      s.tlsPath(apiServingCert + ".crt"),
		"tls-private-key-file":               s.tlsPath(apiServingCert + ".key"),
		"client-ca-file":                     s.tlsPath(clientCA + ".crt"),
		"kubelet-certificate-authority":      s.tlsPath(serverCA + ".crt"),
		"kubelet-client-certificate":         s.tlsPath(apiClientCert + ".crt"),
		"kubelet-client-key":                 s.tlsPath(apiClientCert + ".key"),
		"kubelet-preferred-address-types":    "InternalIP",
		"service-account-issuer":             "https://kubernetes.default.svc." + s.settings["cluster-domain"],
		"service-account-key-file":           s.tlsPath(serviceKey + ".key"),
		"service-account-signing-key-file":   s.tlsPath(serviceKey + ".key"),
		"proxy-client-cert-file":             s.tlsPath(proxyCert + ".crt"),
		"proxy-client-key-file":              s.tlsPath(proxyCert + ".key"),
		"requestheader-client-ca-file":       s.tlsPath(requestHeaderCA + ".crt"),
		"requestheader-username-headers":     userHeader,
		"requestheader-group-headers":        groupHeader,
		"requestheader-allowed-names":        "system:auth-proxy",
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",
	}, s.cfg.values["kube-apiserver-arg"]...), 0)
	if err != nil {
		return err
	}
	config, err := s.tlsAs(adminCert)
	if err != nil {
		return err
	}
	s.api = newClient("https://"+s.apiAddress(), config)
	return await(ctx, "for the API server", func() error {
		if err := s.api.get(ctx, "/readyz", nil); err != nil {
			return err
		}
		return s.grantNodeAccess(ctx)
	})
}

// grantNodeAccess lets every node see the others, which a kubelet's identity may not.
func (s *server) grantNodeAccess(ctx context.Context) error {
	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	metadata := object{"name": controllerUser}
	return errors.Join(
		create(ctx, s.api, rbac+"clusterroles", object{"metadata": metadata, "rules": []object{
			{"apiGroups": []string{""}, "resources": []string{"nodes"}, "verbs": []string{"get", "list", "watch", "patch"}},
		}}),
		create(ctx, s.api, rbac+"clusterrolebindings", object{
			"metadata": metadata,
			"roleRef":  object{"kind": "ClusterRole", "name": controllerUser},
			"subjects": []object{{"kind": "User", "name": controllerUser}},
		}),
	)
}

func (s *server) startControllers(ctx context.Context) error {
	admin, err := readKeyPair(s.tlsPath(adminCert))
	if err != nil {
		return err
	}
	path := s.path("server/cred/admin.kubeconfig")
	if err := writeFile(path, kubeconfig("https://"+s.apiAddress(), s.cas[serverCA].Cert, admin), 0o600); err != nil {
		return err
	}
	go watchNodes(ctx, s.api, func(n node, deleted bool) error { return s.cleanUpAfter(ctx, n, deleted) })

	elect := strconv.FormatBool(s.etcd != nil)
	if !s.cfg.enabled("disable-controller-manager") {
		err := s.start(kubeCommand("kube-controller-manager", map[string]string{
			"kubeconfig":                       path,
			"secure-port":                      "0",
			"leader-elect":                     elect,
			"allocate-node-cidrs":              "true",
			"cluster-cidr":                     s.cfg.get("cluster-cidr"),
			"service-cluster-ip-range":         s.cfg.get("service-cidr"),
			"root-ca-file":                     s.tlsPath(serverCA + ".crt"),
			"service-account-private-key-file": s.tlsPath(serviceKey + ".key"),
			"flex-volume-plugin-dir":           s.path("server/volume-plugins"),
		}, slices.Concat(s.cfg.values["kube-controller-manager-arg"], s.cfg.values["kube-controller-arg"])...), 0)
		if err != nil {
			return err
		}
	}
	if s.cfg.enabled("disable-scheduler") {
		return nil
	}
	flags := map[string]string{"kubeconfig": path, "secure-port": "0", "leader-elect": elect}
	return s.start(kubeCommand("kube-scheduler", flags, s.cfg.values["kube-scheduler-arg"]...), 0)
}

// cleanUpAfter removes the etcd member and the password of a Node that leaves.
func (s *server) cleanUpAfter(ctx context.Context, n node, deleted bool) error {
	err := s.retireMember(ctx, n, deleted)
	if !deleted {
		return err
	}
	deleteErr := s.api.call(ctx, http.MethodDelete, secretsPath+"/"+passwordSecret(n.Metadata.Name), nil, nil)
	if hasStatus(deleteErr, http.StatusNotFound) {
		return err // another server was quicker
	}
	return errors.Join(err, deleteErr)
}
