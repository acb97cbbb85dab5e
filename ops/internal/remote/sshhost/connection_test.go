package sshhost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/sshtest"
)

// wantEcho dials a server that answers only after the end of its input.
func wantEcho(f *fixture, host remote.Host) {
	f.Helper()
	_, listener := f.silentPort()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			data, _ := io.ReadAll(conn)
			_, _ = conn.Write(data)
			_ = conn.Close()
		}
	}()
	ctx, cancel := context.WithCancel(f.Context())
	conn, err := host.Dial(ctx, listener.Addr().String())
	cancel() // as with net.Dialer, this must not end the connection
	f.check(err)
	defer func() { _ = conn.Close() }()

	f.check(conn.SetReadDeadline(time.Now()))
	_, err = conn.Read(make([]byte, 1))
	f.want("deadline honoured", errors.Is(err, os.ErrDeadlineExceeded), true)
	f.check(conn.SetReadDeadline(time.Time{}))

	sent := strings.Repeat("echo", 100_000)
	_, err = io.WriteString(conn, sent)
	f.check(err)
	f.check(conn.(interface{ CloseWrite() error }).CloseWrite())
	received, err := io.ReadAll(conn)
	f.check(err)
	f.want("echo", string(received), sent)
}

func TestRunsAndDialsShareOneConnection(t *testing.T) {
	for _, sessions := range []int{1, 10} {
		t.Run(fmt.Sprint("MaxSessions ", sessions), func(t *testing.T) {
			f := newFixture(t)
			server := f.server(sshtest.Config{MaxSessions: sessions})
			hosts := []remote.Host{f.host(server.Port, nil), f.host(server.Port, vars{"ansible_become_password": "unused"})}
			f.want("connections before the first use", server.Seen().Connections, 0)
			f.check(errors.Join(f.pingAll(slices.Repeat(hosts, 7))...))
			wantEcho(f, hosts[0])
			f.want("connections", server.Seen().Connections, 1)
		})
	}
}

func TestAServerWithNoSessionsIsExplained(t *testing.T) {
	f := newFixture(t)
	f.pool.timing.sessionPatience = time.Millisecond
	f.wantError(f.ping(f.host(f.server(sshtest.Config{MaxSessions: -1}).Port, nil)), "MaxSessions")
}

func TestOneBastionConnectionServesAllNodes(t *testing.T) {
	f := newFixture(t)
	bastion, node := f.server(sshtest.Config{}), f.server(sshtest.Config{})
	f.write("copy", f.read("key"))
	otherKey := through(bastion.Port)
	otherKey["ansible_ssh_private_key_file"] = "copy"
	hosts := append(f.fleet(20, node.Port, through(bastion.Port)), f.host(node.Port, otherKey))
	f.check(errors.Join(f.pingAll(hosts)...))
	wantEcho(f, hosts[0])
	f.want("connections", []int{bastion.Seen().Connections, node.Seen().Connections}, []int{1, 21})
}

func TestAChainOfJumpsFromSSHConfig(t *testing.T) {
	f := newFixture(t)
	first, second, node := f.server(sshtest.Config{}), f.server(sshtest.Config{}), f.server(sshtest.Config{})
	f.config(fmt.Sprintf(`Host node
  Port %d
  ProxyJump first,two@second:%d
Host first
  Port %d
Host *
  HostName 127.0.0.1
  User ops
  IdentityFile ~/key`, node.Port, second.Port, first.Port))
	host, route, err := f.resolve(nil)
	f.check(err)
	f.want("route", route, remote.Route{Address: "127.0.0.1", Port: node.Port, Via: fmt.Sprintf("ops@127.0.0.1:%d, two@127.0.0.1:%d", first.Port, second.Port)})
	f.check(f.ping(host))
	f.want("logins", []int{first.Seen().Logins, second.Seen().Logins, node.Seen().Logins}, []int{1, 1, 1})
}

func TestAnSSHProxyCommandIsASharedJump(t *testing.T) {
	f := newFixture(t)
	bastion, node := f.server(sshtest.Config{}), f.server(sshtest.Config{})
	t.Setenv("PATH", "") // no ssh program can be run
	hosts := f.fleet(3, node.Port, sshArgs(`-o ProxyCommand="ssh -W %%h:%%p -q -i key -p %d hop@127.0.0.1"`, bastion.Port))
	f.check(errors.Join(f.pingAll(hosts)...))
	f.want("connections", bastion.Seen().Connections, 1)
}

func TestAnyOtherProxyCommandIsRun(t *testing.T) {
	f := newFixture(t)
	server := f.server(sshtest.Config{})
	f.check(f.ping(f.host(server.Port, sshArgs(`-o 'ProxyCommand=env %s=%%h:%%p "%s"'`, relayVariable, testProgram(f)))))

	failing := f.host(server.Port, sshArgs(`-o 'ProxyCommand=echo token expired for %%r >&2'`))
	f.wantError(f.ping(failing), "via ProxyCommand echo", "token expired for ops")

	silent := f.host(server.Port, sshArgs(`-o ConnectTimeout=50ms -o 'ProxyCommand=exec tail -f /dev/null'`))
	f.wantError(f.ping(silent), "via ProxyCommand tail", "timed out after 50ms")
}

// relayVariable turns the test program into a proxy command.
const relayVariable = "SSHHOST_TEST_RELAY"

func testProgram(f *fixture) string {
	path, err := os.Executable()
	f.check(err)
	return path
}

func relay(address string) {
	if conn, err := net.Dial("tcp", address); err == nil {
		go func() { _, _ = io.Copy(conn, os.Stdin) }()
		_, _ = io.Copy(os.Stdout, conn)
	}
}

func TestADropFailsTheCallAndTheNextOneRedials(t *testing.T) {
	for _, dropped := range []string{"node", "bastion"} {
		t.Run(dropped, func(t *testing.T) {
			f := newFixture(t)
			servers := map[string]*sshtest.Server{"node": f.server(sshtest.Config{}), "bastion": f.server(sshtest.Config{})}
			host := f.host(servers["node"].Port, through(servers["bastion"].Port))
			_, err := host.Run(t.Context(), waitForever(servers[dropped].Drop))
			f.wantError(err, "test was cut short", "connection was lost")
			f.check(f.ping(host))

			servers[dropped].Drop()
			f.check(f.ping(host))
			f.want("logins", servers[dropped].Seen().Logins, 3)
		})
	}
}

func TestKeepAlivesNoticeASilentPeer(t *testing.T) {
	f := newFixture(t)
	f.pool.timing.keepAliveTick = 60 * time.Millisecond
	bastion, node := f.server(sshtest.Config{}), f.server(sshtest.Config{})
	host := f.host(node.Port, through(bastion.Port))
	_, err := host.Run(t.Context(), waitForever(node.Freeze))
	f.wantError(err, "connection was lost", "no answer for 300ms")
	f.check(f.ping(host))
}

func TestASilentBastionIsNotTakenForASilentNode(t *testing.T) {
	f := newFixture(t)
	f.pool.timing.keepAliveTick = 400 * time.Millisecond
	bastion := f.server(sshtest.Config{})
	hosts := f.fleet(2, f.server(sshtest.Config{}).Port, sshArgs("-o ConnectTimeout=800ms -J hop@127.0.0.1:%d", bastion.Port))
	f.check(f.ping(hosts[0]))
	bastion.Freeze()
	f.check(f.ping(hosts[1]))
	f.want("logins", bastion.Seen().Logins, 2)
}

func TestKeepAlivesSpareAQuietCall(t *testing.T) {
	f := newFixture(t)
	f.pool.timing.keepAliveTick = 100 * time.Millisecond
	host := f.host(f.server(sshtest.Config{}).Port, nil)
	quiet := waitForever(func() {})
	quiet.Timeout = (ticksBeforeDead + 3) * f.pool.timing.keepAliveTick
	_, err := host.Run(t.Context(), quiet)
	f.wantError(err, "did not end within")
}

func TestEarlyResetsAreRetried(t *testing.T) {
	f := newFixture(t)
	f.check(f.ping(f.host(f.server(sshtest.Config{ResetFirst: 3}).Port, nil)))

	always := f.server(sshtest.Config{ResetFirst: 100})
	f.wantError(f.ping(f.host(always.Port, nil)), "closing the connection before log-in", "MaxStartups")
	f.want("connections", always.Seen().Connections, 1+singleRetries)

	f.check(f.ping(f.host(f.server(sshtest.Config{}).Port, through(f.server(sshtest.Config{ResetFirst: sharedRetries}).Port))))
}

func TestHandshakesAreLimited(t *testing.T) {
	f := newFixture(t)
	port, listener := f.silentPort()
	ctx, cancel := context.WithCancel(t.Context())
	hosts := f.fleet(3*maxHandshakes, port, nil)
	errs := make(chan error)
	for _, host := range hosts {
		go func() { errs <- ping(ctx, host) }()
	}
	accepted := 0
	for {
		conn, err := listener.Accept()
		if err != nil {
			break
		}
		defer func() { _ = conn.Close() }()
		if accepted++; accepted == maxHandshakes {
			f.check(listener.(*net.TCPListener).SetDeadline(time.Now().Add(100 * time.Millisecond)))
		}
	}
	f.want("connections at once", accepted, maxHandshakes)
	cancel()
	for range hosts {
		f.want("error", <-errs, context.Canceled)
	}
}

func TestADeadBastionFailsItsNodesTogether(t *testing.T) {
	f := newFixture(t)
	f.pool.timing.jumpFailureStands = time.Minute
	bastion := f.server(sshtest.Config{ResetFirst: 100})
	hosts := f.fleet(30, 22, through(bastion.Port))
	for _, err := range append(f.pingAll(hosts), f.ping(hosts[0])) {
		f.wantError(err, fmt.Sprintf("jump host hop@127.0.0.1:%d: ", bastion.Port))
	}
	f.want("connections", bastion.Seen().Connections, 1+sharedRetries)
}

func TestUnreachableHostsAreExplained(t *testing.T) {
	f := newFixture(t)
	f.config("Match user hop\n  ConnectTimeout 10\n")
	bastion, closed := f.server(sshtest.Config{}), f.closedPort()
	silent, _ := f.silentPort()
	via := fmt.Sprintf("via hop@127.0.0.1:%d", bastion.Port)
	behind := func(address string) vars {
		variables := through(bastion.Port)
		variables["ansible_host"] = address // the test server refuses it without dialling
		return variables
	}

	f.wantError(f.ping(f.host(closed, nil)), fmt.Sprintf("ops@127.0.0.1:%d: connection refused", closed), "sshd is running")
	f.wantError(f.ping(f.host(closed, through(bastion.Port))), via, "connection refused")
	f.wantError(f.ping(f.host(22, behind("node.invalid"))), via, "name was not found")
	f.wantError(f.ping(f.host(22, behind("192.0.2.1"))), via, "no route")
	f.wantError(f.ping(f.host(silent, sshArgs("-o ConnectTimeout=50ms"))), "timed out after 50ms")
	f.wantError(f.ping(f.host(silent, sshArgs("-o ConnectTimeout=1ns"))), "timed out after 1ns")
	f.wantError(f.ping(f.host(silent, sshArgs("-o ConnectTimeout=50ms -J hop@127.0.0.1:%d", bastion.Port))), via, "timed out after 50ms")

	_, err := f.host(bastion.Port, nil).Dial(t.Context(), fmt.Sprint("127.0.0.1:", closed))
	f.wantError(err, "cannot connect to 127.0.0.1:", "refused")
}

func TestProhibitedForwardingNamesTheSetting(t *testing.T) {
	f := newFixture(t)
	server := f.server(sshtest.Config{NoForwarding: true})
	f.wantError(f.ping(f.host(22, through(server.Port))), "jump host prohibits forwarding", "AllowTcpForwarding")
	_, err := f.host(server.Port, nil).Dial(t.Context(), "127.0.0.1:6443")
	f.wantError(err, "127.0.0.1:6443", "AllowTcpForwarding")
}
