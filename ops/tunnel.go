package ops

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/remote"
)

// TunnelRequest asks for a cluster's API on a loopback port.
type TunnelRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// Port is the local port. 0 takes any that is free.
	Port int
}

// Tunnel carries connections to any server that answers, until it is closed.
// TLS passes through it untouched, so other users of the machine gain nothing by the port.
type Tunnel struct {
	// Address is the host and port that it listens on.
	Address string
	// Kubeconfig is a private file that points at Address. Close removes it.
	Kubeconfig string

	close func()
}

// Tunnel opens a tunnel. ctx bounds only the opening.
func (s *Session) Tunnel(ctx context.Context, request TunnelRequest) (*Tunnel, error) {
	tunnel, err := s.tunnel(ctx, request)
	return tunnel, s.cleanError(err)
}

func (s *Session) tunnel(ctx context.Context, request TunnelRequest) (*Tunnel, error) {
	t, cluster, access, err := s.access(ctx, request.Cluster, &finding.List{})
	if err != nil {
		return nil, err
	}
	cluster.Close()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(request.Port)))
	if err != nil {
		return nil, fmt.Errorf("cannot open the local port: %w; choose another, or leave it out", err)
	}
	tunnel := &Tunnel{Address: listener.Addr().String()}
	access.Server.Host, access.ServerName = tunnel.Address, access.LocalName
	dir, err := os.MkdirTemp(os.Getenv("XDG_RUNTIME_DIR"), "k3deck-tunnel-")
	if err != nil { // under sudo or su, that variable may name another user's folder
		dir, err = os.MkdirTemp("", "k3deck-tunnel-")
	}
	if err == nil {
		tunnel.Kubeconfig = filepath.Join(dir, t.Name+".yaml")
		err = writeKubeconfig(tunnel.Kubeconfig, access.Credentials, t.Name)
	}

	ctx, cancel := context.WithCancel(remote.WithoutQuestions(context.WithoutCancel(ctx)))
	var carrying sync.WaitGroup
	tunnel.close = sync.OnceFunc(func() {
		cancel()
		_ = listener.Close()
		carrying.Wait()
		_ = os.RemoveAll(dir)
	})
	if err != nil {
		tunnel.Close()
		return nil, err
	}
	carrying.Go(func() {
		for {
			local, err := listener.Accept()
			if err != nil {
				return
			}
			carrying.Go(func() { carry(ctx, local, cluster) })
		}
	})
	return tunnel, nil
}

// Close ends the tunnel and its connections.
func (t *Tunnel) Close() { t.close() }

func carry(ctx context.Context, local net.Conn, cluster *k3s.Cluster) {
	defer func() { _ = local.Close() }()
	api, err := cluster.DialAPI(ctx)
	if err != nil {
		return // the client sees a closed connection, and tries again
	}
	// TLS does not half-close, so when either side ends, both do.
	ctx, end := context.WithCancel(ctx)
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(api, local); end() })
	copying.Go(func() { _, _ = io.Copy(local, api); end() })
	<-ctx.Done()
	_, _ = api.Close(), local.Close()
	copying.Wait()
}
