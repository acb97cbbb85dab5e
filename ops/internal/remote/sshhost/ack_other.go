//go:build !linux

package sshhost

import "net"

// acknowledgeNow needs a socket option that only Linux has.
func acknowledgeNow(net.Conn) {}
