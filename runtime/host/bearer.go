package host

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A minted token is "tidemark_<bearer>_<key in hex>". The key follows from the
// bearer's number and the cluster's token, so every member can check it and
// nothing secret is stored. Any other text is taken for a cluster's token.
const mintedPrefix = "tidemark_"

type digest = [sha256.Size]byte

// credential is what a token stands for.
type credential struct {
	bearer uint64
	key    digest
}

// MintToken returns the token of a bearer. That of bearer 0 is the cluster's own.
func MintToken(clusterToken string, bearer uint64) string {
	if bearer == 0 {
		return clusterToken
	}
	return derive(clusterToken, bearer).token()
}

// CheckToken reports whether token is the cluster's own, which is bearer 0, or
// was minted from it. Whether it has been revoked is for the catalog to say.
func CheckToken(clusterToken, token string) (bearer uint64, ok bool) {
	shown := credentialOf(token)
	if clusterToken == "" || !same(shown.key, derive(clusterToken, shown.bearer).key) {
		return 0, false
	}
	return shown.bearer, true
}

func derive(clusterToken string, bearer uint64) credential {
	return credential{bearer, sign([]byte(clusterToken), binary.BigEndian.AppendUint64([]byte("tidemark bearer"), bearer))}
}

func (c credential) token() string { return fmt.Sprintf("%s%d_%x", mintedPrefix, c.bearer, c.key) }

func credentialOf(token string) credential {
	var c credential
	number, digits, _ := strings.Cut(strings.TrimPrefix(token, mintedPrefix), "_")
	// Whatever does not parse fails the comparison below.
	c.bearer, _ = strconv.ParseUint(number, 10, 64)
	key, _ := hex.DecodeString(digits)
	copy(c.key[:], key)
	if c.bearer == 0 || c.token() != token {
		return derive(token, 0)
	}
	return c
}

// prove answers a challenge. The answer is worth nothing for another nonce,
// place, endpoint or TLS session.
func (c credential) prove(asked challenge, own nonce, endpoint string, session []byte) proof {
	text := slices.Concat([]byte("tidemark proof"), asked.Nonce[:], asked.Place[:], own[:], appendShort(nil, endpoint), session)
	return proof{c.bearer, own, sign(c.key[:], text)}
}

// countersign is the listener's proof that it knows the token too, and has checked the dialler's.
func (c credential) countersign(p proof) digest {
	return sign(c.key[:], append([]byte("tidemark listener"), p.Signature[:]...))
}

// placeOf names a connection. Its two ends come to the same place only if nothing relays between
// them. The host is part of it, since the users and tokens of one host are often another's too.
func placeOf(listener, dialler net.Addr) digest {
	host, _ := os.Hostname() // Without a host name, the addresses must do.
	return sha256.Sum256(fmt.Appendf(nil, "%s %s %s", host, listener, dialler))
}

func sign(key, text []byte) digest {
	mac := hmac.New(sha256.New, key)
	mac.Write(text)
	return digest(mac.Sum(nil))
}

func same(a, b digest) bool { return hmac.Equal(a[:], b[:]) }
