package sshhost

import (
	"net"
	"syscall"
)

// acknowledgeNow works round a jump host's sshd, which holds a small packet
// back until the one before is acknowledged, while Linux delays that by 40 ms.
// The setting does not last, so it is repeated after every read.
func acknowledgeNow(conn net.Conn) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		// A failure costs only the delay.
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) })
	}
}
