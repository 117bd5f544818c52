//go:build !linux

package syslog

import "net"

// kernelDrops is known only on Linux.
func kernelDrops(*net.UDPConn) uint32 { return 0 }
