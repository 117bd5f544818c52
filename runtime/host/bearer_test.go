package host

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"math"
	"net"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
)

func TestOnlyTokensOfTheClusterCheckOut(t *testing.T) {
	for _, bearer := range []uint64{0, 1, 42, math.MaxUint64} {
		if got, ok := CheckToken("secret", MintToken("secret", bearer)); !ok || got != bearer {
			t.Errorf("the token of bearer %d is taken for %d, %v", bearer, got, ok)
		}
	}
	seven := MintToken("secret", 7)
	for name, token := range map[string]string{
		"Empty":            "",
		"OtherCluster":     MintToken("other", 7),
		"MintedFromMinted": MintToken(seven, 8),
		"Renumbered":       strings.Replace(seven, "_7_", "_8_", 1),
		"NumberedZero":     strings.Replace(seven, "_7_", "_0_", 1),
		"Padded":           strings.Replace(seven, "_7_", "_07_", 1),
		"Cut":              seven[:len(seven)-2],
		"Lengthened":       seven + "00",
	} {
		if bearer, ok := CheckToken("secret", token); ok {
			t.Errorf("%s passes for bearer %d", name, bearer)
		}
	}
	for _, token := range []string{"", MintToken("", 1)} {
		if _, ok := CheckToken("", token); ok {
			t.Errorf("%q passes where there is no token", token)
		}
	}
}

// Tokens outlive releases. This one was worked out with Python's hmac module.
func TestMintedTokensKeepTheirForm(t *testing.T) {
	const want = "tidemark_7_be3e70f4ebda0182620a3aed81491d413a332917ef18578c34bb8d780e4b77ff"
	if got := MintToken("secret", 7); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestServerRefusesToRunOnAMintedToken(t *testing.T) {
	t.Setenv(tokenVariable, MintToken("secret", 7))
	_, _, err := EnsureToken()
	wantText(t, err, "TIDEMARK_TOKEN has token 7")
}

func TestConnNamesItsBearer(t *testing.T) {
	for name, r := range map[string]route{"TCP": overTCP, "TLS": overTLS, "DialLocal": overDialLocal} {
		t.Run(name, func(t *testing.T) {
			server, client, hostPort := r(t)
			bearers := make(chan uint64, 1)
			listen(t, server, func(c env.Conn) { bearers <- c.Bearer() })
			for _, want := range []uint64{0, 7} {
				must(t, tryDial(t, withToken(t, client, MintToken("secret", want)), hostPort+"/x"))
				if got := <-bearers; got != want {
					t.Errorf("bearer %d is taken for %d", want, got)
				}
			}
			wantError(t, tryDial(t, withToken(t, client, MintToken("other", 7)), hostPort+"/x"), ErrToken)
		})
	}
}

// withToken returns a Network that differs from n in its token alone.
func withToken(t testing.TB, n *Network, token string) *Network {
	o := n.options
	o.Token = token
	return newNetwork(t, o)
}

// recorded is a socket that keeps what is written to it.
type recorded struct {
	net.Conn
	sent *bytes.Buffer
}

func (r recorded) Write(p []byte) (int, error) { return io.MultiWriter(r.sent, r.Conn).Write(p) }

func TestHandshakeIsGoodOnlyOnce(t *testing.T) {
	server, _, hostPort := overTCP(t)
	listen(t, server, echo)
	var sent bytes.Buffer
	client := newNetwork(t, NetworkOptions{Token: "secret", Dial: func(ctx context.Context, hostPort string) (net.Conn, error) {
		socket, err := dialTCP(ctx, hostPort)
		return recorded{socket, &sent}, err
	}})
	must(t, tryDial(t, client, hostPort+"/x"))

	again := dialRaw(t, hostPort)
	must(t, errOf(sent.WriteTo(again)))
	must(t, errOf(readChallenge(again)))
	wantError(t, readVerdict(again, "x"), ErrToken)
}

func TestProofIsBoundToItsBearerEndpointAndSession(t *testing.T) {
	server, client, hostPort := overTLS(t)
	listen(t, server, echo)
	seven := derive("secret", 7)
	for name, tc := range map[string]struct {
		prove func(c challenge, session []byte) proof
		want  error
	}{
		"Genuine": {func(c challenge, session []byte) proof { return seven.prove(c, nonce{}, "x", session) }, nil},
		"OtherBearer": {func(c challenge, session []byte) proof {
			return credential{0, seven.key}.prove(c, nonce{}, "x", session)
		}, ErrToken},
		"OtherEndpoint": {func(c challenge, session []byte) proof { return seven.prove(c, nonce{}, "y", session) }, ErrToken},
		"OtherPlace": {func(c challenge, session []byte) proof {
			return seven.prove(challenge{Nonce: c.Nonce}, nonce{}, "x", session)
		}, ErrToken},
		"MadeInTheClear": {func(c challenge, _ []byte) proof { return seven.prove(c, nonce{}, "x", nil) }, ErrToken},
	} {
		t.Run(name, func(t *testing.T) {
			s := client.newStream(dialRaw(t, hostPort), false)
			must(t, client.secureDialled(s, string(hostPort)))
			must(t, errOf(s.conn.Write(preface("x"))))
			asked, err := readChallenge(s.conn)
			must(t, err)
			must(t, binary.Write(s.conn, binary.BigEndian, tc.prove(asked, s.session)))
			wantError(t, readVerdict(s.conn, "x"), tc.want)
		})
	}
}
