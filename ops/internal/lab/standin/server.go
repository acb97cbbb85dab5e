//go:build lab

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
)

// server is the state of `k3s server`.
type server struct {
	*service
	port          int // the supervisor's; the API server listens one higher
	token         token
	agentPassword string // empty unless agent-token is set
	settings      clusterSettings
	cas           authorities
	peer          *client // the server being joined; nil once this one has data
	etcd          *client // nil with SQLite
	api           *client
	ready         atomic.Bool
}

func runServer(ctx context.Context, svc *service) error {
	s := &server{service: svc}
	for _, step := range []func(context.Context) error{
		s.readSettings,
		s.resetCluster,
		s.bootstrap,
		s.writeCertificates,
		s.writeTokens,
		s.startSupervisor,
		s.startDatastore,
		s.startAPIServer,
		s.writeAdminKubeconfig,
		s.startControllers,
		s.startOwnAgent,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) readSettings(context.Context) error {
	// Ignoring these would leave a cluster quite unlike the one that was asked for.
	for _, name := range []string{"disable-etcd", "disable-apiserver"} {
		if s.cfg.enabled(name) {
			return fmt.Errorf("the stand-in does not implement --%s", name)
		}
	}
	if s.cfg.get("datastore-endpoint") != "" {
		logf("warning", "The stand-in ignores --datastore-endpoint")
	}
	var err error
	if s.port, err = s.cfg.port("https-listen-port"); err != nil {
		return err
	}
	if s.token, err = s.cfg.token("token"); err != nil {
		return err
	}
	if saved, err := os.ReadFile(s.path("server/token")); err == nil && s.token.password == "" {
		if s.token, err = parseToken(strings.TrimSpace(string(saved))); err != nil {
			return err
		}
	}
	agentToken, err := s.cfg.token("agent-token")
	if err != nil {
		return err
	}
	s.agentPassword = agentToken.password
	s.settings, err = newClusterSettings(s.cfg, s.agentPassword)
	return err
}

// bootstrap takes the cluster's authorities from the datastore or from another
// server, or else founds a cluster.
func (s *server) bootstrap(ctx context.Context) error {
	record := s.path(bootstrapFile)
	hasData := s.hasEtcdData() || exists(s.path(sqliteFile))
	var err error
	switch {
	case !s.hasEtcdData() && hasData && (s.cfg.enabled("cluster-init") || s.cfg.get("server") != ""):
		err = errors.New("the stand-in cannot move a SQLite datastore to etcd")
	case hasData:
		s.cas, err = readBootstrap(record, s.token.password)
	case s.cfg.get("server") != "":
		err = s.fetchBootstrap(ctx)
	default:
		s.token.password = cmp.Or(s.token.password, randomHex(16))
		s.cas, err = s.newAuthorities()
	}
	if err == nil {
		err = s.token.checkCA(s.cas[serverCA].Cert)
	}
	if err != nil {
		return fmt.Errorf("starting kubernetes: preparing server: %w", err)
	}
	if err := os.MkdirAll(s.path("server/db"), 0o700); err != nil {
		return err
	}
	return writeBootstrap(record, s.token.password, s.cas)
}

// fetchBootstrap does not retry: a server that cannot join exits, and systemd starts it again.
func (s *server) fetchBootstrap(ctx context.Context) error {
	if s.token.password == "" {
		return errors.New("token is required to join a cluster")
	}
	var err error
	if s.peer, _, err = dialSupervisor(ctx, strings.TrimSuffix(s.cfg.get("server"), "/"), s.token, keyPair{}); err != nil {
		return err
	}
	var answer bootstrapAnswer
	if err := s.peer.call(ctx, http.MethodPost, bootstrapPath, nil, &answer); err != nil {
		return err
	}
	s.cas = answer.Authorities
	return s.settings.mustMatch(answer.Settings)
}

func (s *server) writeTokens(context.Context) error {
	caPEM, file, agentFile := s.cas[serverCA].Cert, s.path("server/token"), s.path("server/agent-token")
	err := errors.Join(
		writeFile(file, []byte(secureToken(caPEM, "server", s.token.password)+"\n"), 0o600),
		writeLink(s.path("server/node-token"), file),
	)
	if s.agentPassword == "" {
		return errors.Join(err, writeLink(agentFile, file))
	}
	return errors.Join(err, writeFile(agentFile, []byte(secureToken(caPEM, "node", s.agentPassword)+"\n"), 0o600))
}

func (s *server) supervisorURL() string {
	host := s.cfg.get("bind-address")
	if host == "" || host == "0.0.0.0" {
		host = "127.0.0.1"
	}
	return "https://" + net.JoinHostPort(host, strconv.Itoa(s.port))
}

func (s *server) apiAddress() string { return fmt.Sprintf("127.0.0.1:%d", s.port+1) }

func (s *server) writeAdminKubeconfig(context.Context) error {
	mode, err := strconv.ParseUint(s.cfg.get("write-kubeconfig-mode"), 8, 9)
	if err != nil {
		return fmt.Errorf("invalid write-kubeconfig-mode: %w", err)
	}
	admin, err := readKeyPair(s.tlsPath(adminCert))
	if err != nil {
		return err
	}
	path := s.cfg.get("write-kubeconfig")
	if err := writeFile(path, kubeconfig(s.supervisorURL(), s.cas[serverCA].Cert, admin), fs.FileMode(mode)); err != nil {
		return err
	}
	infof("Wrote kubeconfig %s", path)
	if path == defaultKubeconfig {
		return nil
	}
	return writeLink(defaultKubeconfig, path)
}

// startOwnAgent tells systemd that the server is ready before it starts the
// kubelet. So, as with k3s, a start can succeed and the service fail right after.
func (s *server) startOwnAgent(ctx context.Context) error {
	s.ready.Store(true)
	a := &agent{service: s.service, apiURL: "https://" + s.apiAddress()}
	if err := a.join(ctx, s.supervisorURL(), s.token); err != nil {
		return err
	}
	infof("k3s is up and running")
	if err := notifyReady(); err != nil || s.cfg.enabled("disable-agent") {
		return err
	}
	if err := a.startNode(ctx); err != nil {
		return err
	}
	return await(ctx, "to set the Node's roles", func() error { return s.setRoles(ctx) })
}

func (s *server) setRoles(ctx context.Context) error {
	path := nodesPath + "/" + s.nodeName
	labels, annotations := object{controlPlaneLabel: "true"}, object{}
	if minorOf(version) < 34 {
		labels["node-role.kubernetes.io/master"] = "true"
	}
	if s.etcd != nil {
		name, err := s.memberName()
		if err != nil {
			return err
		}
		labels["node-role.kubernetes.io/etcd"] = "true"
		annotations[memberAnnotation] = name
		annotations["etcd.k3s.cattle.io/node-address"] = s.nodeIPs[0]
		// A learner serves no API server, so by now this member votes.
		status := object{"status": object{"conditions": []object{voterCondition()}}}
		if err := s.api.call(ctx, http.MethodPatch, path+"/status", status, nil); err != nil {
			return err
		}
	}
	return s.api.call(ctx, http.MethodPatch, path, object{"metadata": object{"labels": labels, "annotations": annotations}}, nil)
}
