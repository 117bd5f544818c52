package host

import (
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

// socketTables are where Linux lists the TCP sockets. Other systems have none, and so vouch for nobody.
var socketTables = []string{"/proc/net/tcp", "/proc/net/tcp6"}

// ownListener reports whether the kernel says that the far end of a loopback connection is this
// user's or root's. Either could read the token anyway. Ask only once the far end has answered,
// since a socket has no owner until it is accepted.
func ownListener(near, far *net.TCPAddr) bool {
	const local, remote, state, uid, inode, established = 1, 2, 3, 7, 9, "01"
	if !far.IP.IsLoopback() {
		return false
	}
	for _, path := range socketTables {
		table, _ := os.ReadFile(path) // A table that cannot be read lists nothing.
		for line := range strings.Lines(string(table)) {
			f := strings.Fields(line)
			if len(f) > inode && strings.HasSuffix(f[local], tableForm(far)) && strings.HasSuffix(f[remote], tableForm(near)) {
				// A socket that its owner has closed is listed as root's.
				return f[state] == established && f[inode] != "0" && (f[uid] == "0" || f[uid] == strconv.Itoa(os.Geteuid()))
			}
		}
	}
	return false
}

// tableForm returns how an address ends in the tables. An IPv4 address ends alike in both.
func tableForm(addr *net.TCPAddr) string {
	return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(addr.IP[len(addr.IP)-net.IPv4len:]), addr.Port)
}
