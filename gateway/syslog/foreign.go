package syslog

import (
	"bytes"
	"errors"
	"regexp"
)

var errForeign = errors.New("it speaks HTTP, or TLS on a port without")

// requestStart has the methods that a page can have a browser use without the server's leave.
var requestStart = regexp.MustCompile(`^(?:GET|HEAD|POST|OPTIONS) /`)

// isForeign reports whether a connection's first fragment begins an HTTP request or a TLS
// handshake. Any site's page can have a browser send either to a port that admits its
// machine, and their lines would be events of the page's choosing.
func isForeign(p fragment) bool {
	const tlsHandshake = "\x16\x03"
	// A long address pushes the version out of the fragment.
	isRequest := requestStart.Match(p.data) && (!p.last || bytes.HasSuffix(p.data, []byte(" HTTP/1.1")))
	return isRequest || bytes.HasPrefix(p.data, []byte(tlsHandshake))
}
