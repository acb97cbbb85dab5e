package sshtest

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
)

// freezableConn loses all that passes in either direction once it is frozen.
type freezableConn struct {
	net.Conn
	frozen atomic.Bool
}

func (c *freezableConn) Read(buffer []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(buffer); err != nil || !c.frozen.Load() {
			return n, err
		}
	}
}

func (c *freezableConn) Write(data []byte) (int, error) {
	if c.frozen.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

// session allows one command or shell and nothing else: no terminal, no environment. It
// lasts until the channel is closed from both ends.
func (s *Server) session(ctx context.Context, user string, request ssh.NewChannel) {
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	started := false
	for request := range requests {
		payload := struct{ Command string }{"sh"}
		allowed := !started && (request.Type == "shell" || request.Type == "exec" && ssh.Unmarshal(request.Payload, &payload) == nil)
		_ = request.Reply(allowed, nil)
		if allowed {
			started = true
			s.workers.Go(func() { s.run(ctx, user, payload.Command, channel) })
		}
	}
}

// run ignores failed writes: they mean that the client has left.
func (s *Server) run(ctx context.Context, user, command string, channel ssh.Channel) {
	s.note(func(r *Record) { r.Commands = append(r.Commands, command) })
	_, _ = io.WriteString(channel, s.config.Greeting)
	_, _ = io.WriteString(channel.Stderr(), s.config.Greeting)
	var status int
	if s.config.Exec != nil {
		status = s.config.Exec(user, command, channel, channel, channel.Stderr())
	} else {
		status = s.runShell(ctx, command, channel)
	}
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(status)}))
	_ = channel.Close()
}

func (s *Server) runShell(ctx context.Context, command string, channel ssh.Channel) int {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Dir, cmd.Env = s.Dir, []string{"HOME=" + s.Dir, "PATH=" + s.Dir + ":/usr/bin:/bin"}
	cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
	// Unlike sshd, end what the client has left behind, so that no test leaks a process.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_, _ = fmt.Fprintln(channel.Stderr(), err)
		return 126
	}
	s.workers.Go(func() {
		_, _ = io.Copy(stdin, channel)
		_ = stdin.Close()
	})
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode() & 0xff
}

func (s *Server) forward(ctx context.Context, request ssh.NewChannel) {
	var to struct {
		Host       string
		Port       uint32
		OriginHost string
		OriginPort uint32
	}
	if ssh.Unmarshal(request.ExtraData(), &to) != nil || s.config.NoForwarding {
		_ = request.Reject(ssh.Prohibited, "open failed")
		return
	}
	address, err := netip.ParseAddr(to.Host)
	if err != nil {
		_ = request.Reject(ssh.ConnectionFailed, "Name or service not known")
		return
	}
	if !address.IsLoopback() {
		_ = request.Reject(ssh.ConnectionFailed, "No route to host")
		return
	}
	conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, uint16(to.Port))))
	if err != nil {
		_ = request.Reject(ssh.ConnectionFailed, "Connection refused")
		return
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	s.workers.Go(func() {
		_, _ = io.Copy(channel, conn)
		_ = channel.CloseWrite()
	})
	_, _ = io.Copy(conn, channel)
	_ = conn.CloseWrite()
	ssh.DiscardRequests(requests) // until the client closes the channel
}
