package k3s

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/k3deck/k3deck/ops/internal/kube"
)

// api reaches the Kubernetes API through any server that serves it. During a
// run it learns of the nodes that join and leave.
type api struct {
	connect kube.Connector

	mu       sync.Mutex
	identity string
	// servers is in order of preference: the last that answered comes first.
	servers []*apiServer
	names   map[*Member]string
	// snapshot is the last that this run saved.
	snapshot string
}

type apiServer struct {
	member *Member
	live   Live
	client *kube.Client
}

var errNoServer = errors.New("no server of the cluster is running")

func newAPI(c *Cluster) *api {
	a := &api{connect: c.edges.Connect, identity: c.Identity, names: map[*Member]string{}}
	for _, m := range c.liveServers() {
		if m.Live.running() {
			a.servers = append(a.servers, &apiServer{member: m, live: m.Live})
		}
	}
	return a
}

// started records a node whose k3s has come up. The first server of a new
// cluster gives it its identity; every other node must have that.
func (a *api) started(m *Member, live Live) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.identity = cmp.Or(a.identity, live.Identity); live.Identity != a.identity || !live.joined() {
		return fmt.Errorf("k3s started, but with the CA %q, not this cluster's %q; stop k3s on the host and check its `server` setting",
			shortIdentity(live.Identity), shortIdentity(a.identity))
	}
	a.names[m] = live.NodeName
	if m.isServer() {
		a.servers = append(a.others(m), &apiServer{member: m, live: live})
	}
	return nil
}

// leaving takes a server out of use.
func (a *api) leaving(m *Member) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.servers = a.others(m)
}

func (a *api) others(m *Member) []*apiServer {
	return slices.DeleteFunc(slices.Clone(a.servers), func(s *apiServer) bool { return s.member == m })
}

// name records the Node of a host that cannot be asked.
func (a *api) name(m *Member, nodeName string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.names[m] = nodeName
}

func (a *api) savedSnapshot(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.snapshot = name
}

func (a *api) lastSnapshot() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.snapshot
}

func (a *api) nodeName(m *Member) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return cmp.Or(a.names[m], m.currentName())
}

// each tries the servers until one succeeds, and returns the first one's error if none does.
func (a *api) each(ctx context.Context, try func(*apiServer) error) error {
	a.mu.Lock()
	servers := a.servers
	a.mu.Unlock()
	var first error
	for _, server := range servers {
		err := try(server)
		if err == nil {
			a.mu.Lock()
			defer a.mu.Unlock()
			if slices.Contains(a.servers, server) {
				a.servers = append([]*apiServer{server}, a.others(server.member)...)
			}
			return nil
		}
		if first = cmp.Or(first, fmt.Errorf("through %s: %w", server.member.Name, err)); ctx.Err() != nil {
			break
		}
	}
	return cmp.Or(first, errNoServer)
}

// do runs a request that is safe to repeat.
func (a *api) do(ctx context.Context, request func(*kube.Client) error) error {
	return a.each(ctx, func(server *apiServer) error {
		client, err := a.client(server)
		if err != nil {
			return err
		}
		return request(client)
	})
}

func (a *api) client(server *apiServer) (*kube.Client, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if server.client != nil {
		return server.client, nil
	}
	admin, err := server.credentials()
	if err == nil {
		server.client, err = kube.NewClient(a.connect, server.member.Host, admin)
	}
	return server.client, err
}

// credentials checks that the kubeconfig is this cluster's. TLS then checks
// the same of whatever answers.
func (s *apiServer) credentials() (kube.Credentials, error) {
	text, ok := s.live.facts.Files[adminKubeconfig]
	if !ok {
		return kube.Credentials{}, fmt.Errorf("%s is missing; k3s writes it when it starts", adminKubeconfig)
	}
	admin, err := kube.ParseCredentials(text)
	if err == nil && identityOf(admin.CA) != s.live.Identity {
		err = errors.New("it is another cluster's; restart k3s, which writes it again")
	}
	if err != nil {
		return admin, fmt.Errorf("%s: %w", adminKubeconfig, err)
	}
	return admin, nil
}

// node returns the member's Node as it is now, or nil.
func (a *api) node(ctx context.Context, m *Member) (*kube.Node, error) {
	return a.nodeNamed(ctx, a.nodeName(m))
}

func (a *api) nodeNamed(ctx context.Context, name string) (found *kube.Node, err error) {
	err = a.do(ctx, func(client *kube.Client) (err error) {
		found, err = client.Node(ctx, name)
		return err
	})
	return found, err
}

func (a *api) nodes(ctx context.Context) (nodes kube.Nodes, err error) {
	err = a.do(ctx, func(client *kube.Client) (err error) {
		nodes, err = client.Nodes(ctx)
		return err
	})
	return nodes, err
}

func (a *api) pods(ctx context.Context, namespace, nodeName string) (pods []kube.Pod, err error) {
	err = a.do(ctx, func(client *kube.Client) (err error) {
		pods, err = client.Pods(ctx, namespace, nodeName)
		return err
	})
	return pods, err
}

// askItself reads through the member, if it is a server. That takes its own API
// server and its own etcd member, where the Node's conditions may be from before a restart.
func (a *api) askItself(ctx context.Context, m *Member) error {
	a.mu.Lock()
	servers := a.servers
	a.mu.Unlock()
	i := slices.IndexFunc(servers, func(s *apiServer) bool { return s.member == m })
	if i < 0 || m.Live.settings.on("disable-apiserver") {
		return nil
	}
	client, err := a.client(servers[i])
	if err == nil {
		_, err = client.Node(ctx, a.nodeName(m))
	}
	return err
}

// joinToken returns the token for a new node, from a server that runs.
func (a *api) joinToken(m *Member) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, server := range a.servers {
		if token := server.live.tokenFor(m); token != "" {
			return token, nil
		}
	}
	return "", errors.New("no running server has a token to join with; check the servers with `k3deck status`")
}

func (a *api) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, server := range a.servers {
		if server.client != nil {
			server.client.Close()
		}
	}
}

// WatchNodes follows the Nodes through one server, until that watch ends.
func (c *Cluster) WatchNodes(ctx context.Context, update func(kube.Nodes)) error {
	return c.api.do(ctx, func(client *kube.Client) error { return client.WatchNodes(ctx, update) })
}
