package env

import "strings"

// HostNamer is an Env that knows better than an address which host a role is on. The
// simulator gives each role a host of its own, and has some pass for one.
type HostNamer interface {
	HostOf(Addr) string
}

// HostOf returns a name that the roles on one host share: the address without its port and endpoint.
func HostOf(e Env, a Addr) string {
	if namer, ok := e.(HostNamer); ok {
		return namer.HostOf(a)
	}
	host, _ := a.Split()
	if colon := strings.LastIndexByte(host, ':'); colon >= 0 {
		host = host[:colon]
	}
	return strings.ToLower(host)
}
