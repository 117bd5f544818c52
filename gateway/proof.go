package gateway

// Anybody on a shared machine may have bound the gateway's port. So before our own clients send a
// token in the clear, they have the listener prove on that very connection that it knows the token
// already. docs/internals/wire.md has the protocol, and client/python and client/c its other clients.

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
)

const (
	proofPath  = "/v1/proof"
	proofRoute = "GET " + proofPath

	challengeHeader = "Tidemark-Challenge"
	placeHeader     = "Tidemark-Place"
	proofHeader     = "Tidemark-Proof"

	// overTLS is the place of a connection with TLS, which only a tunnel asks about.
	overTLS = "tls"
	// noProof is the answer of a gateway that has no token, and wants none.
	noProof = "none"
)

func sign(token, text string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

func challengeOf(token, nonce string) string { return sign(token, "tidemark challenge "+nonce) }

func proofOf(token, nonce, place string) string {
	return sign(token, "tidemark gateway "+nonce+" "+place)
}

func same(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }

// placeOf names a connection. Its two ends come to the same place only if nothing relays between
// them. The host is part of it, since the users and tokens of one host are often another's too.
func placeOf(token, listener, dialler string) string {
	host, _ := os.Hostname() // Without a name, the addresses must do.
	listenerIP, listenerPort, _ := net.SplitHostPort(listener)
	diallerIP, diallerPort, _ := net.SplitHostPort(dialler)
	return sign(token, strings.Join([]string{"tidemark place", host, listenerIP, listenerPort, diallerIP, diallerPort}, " "))
}

// prove answers a challenge, and keeps the connection for the request that follows.
func (g *Gateway) prove(w http.ResponseWriter, r *http.Request) {
	x := w.(*exchange)
	if g.options.Insecure {
		x.Header().Set(proofHeader, noProof)
	} else if err := g.answerChallenge(x.Header(), r); err != nil {
		x.fail(err)
		return
	}
	x.trust(g.options.Patience)
	x.WriteHeader(http.StatusNoContent)
}

// answerChallenge answers only callers that have a token, since a stranger could try guesses at it on a proof.
func (g *Gateway) answerChallenge(answer http.Header, r *http.Request) error {
	fields := strings.Fields(r.Header.Get(challengeHeader))
	if len(fields) != 3 {
		return Errorf(http.StatusBadRequest, "send %s: NUMBER NONCE SIGNATURE", challengeHeader)
	}
	number, _ := strconv.ParseUint(fields[0], 10, 64) // A wrong number fails the comparison below.
	nonce, signature := fields[1], fields[2]
	for _, bearer := range []uint64{number, 0} { // The cluster's own token may be any text, and so look like another.
		token := g.options.TokenOf(bearer)
		if !same(signature, challengeOf(token, nonce)) {
			continue
		}
		place := overTLS
		if r.TLS == nil {
			place = placeOf(token, fmt.Sprint(r.Context().Value(http.LocalAddrContextKey)), r.RemoteAddr)
		}
		answer.Set(placeHeader, place)
		answer.Set(proofHeader, proofOf(token, nonce, place))
		return nil
	}
	return errTokenRefused
}
