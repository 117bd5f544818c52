package gateway

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"strings"
)

// A browser cannot have a listener prove itself, so without TLS it keeps a pass in place of a token.
// A pass is the token, sealed under a key that only this process has. Whoever gets the port once
// the process has ended gets passes that open nothing.
const (
	passPath     = "/v1/pass"
	passPrefix   = "pass."
	passKeyBytes = 32
)

type passes struct{ cipher.AEAD }

func newPasses() passes {
	key := make([]byte, passKeyBytes)
	_, _ = rand.Read(key)                          // Read never fails.
	block, _ := aes.NewCipher(key)                 // The key has a valid size.
	aead, _ := cipher.NewGCMWithRandomNonce(block) // The cipher is AES, as GCM needs.
	return passes{aead}
}

func (p passes) issue(token string) string {
	return passPrefix + base64.RawURLEncoding.EncodeToString(p.Seal(nil, nil, []byte(token), nil))
}

// redeem returns the token that a pass stands for, and any other text as it is.
func (p passes) redeem(text string) string {
	encoded, isPass := strings.CutPrefix(text, passPrefix)
	if !isPass {
		return text
	}
	sealed, _ := base64.RawURLEncoding.DecodeString(encoded) // A garbled pass does not open.
	token, err := p.Open(nil, nil, sealed, nil)
	if err != nil {
		return text
	}
	return string(token)
}

type passJSON struct {
	Pass string `json:"pass"`
}

func (g *Gateway) issuePass(w http.ResponseWriter, r *http.Request, _ *Caller) error {
	if _, err := ParseQuery(r); err != nil {
		return err
	}
	token, err := g.tokenOf(r)
	if err != nil {
		return err
	}
	return WriteJSON(w, http.StatusOK, passJSON{g.passes.issue(token)})
}
