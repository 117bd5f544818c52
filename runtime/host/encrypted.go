package host

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
)

// encrypted is a Bulk whose fabric sees only ciphertext. Each buffer has a key of its own, which
// travels in the handle, and so under the port's TLS:
//
//	key, tag, the inner handle
type encrypted struct{ inner Bulk }

const (
	keyBytes = 16
	tagBytes = 16
)

var errAltered = errors.New("the bytes that came over RDMA are not those that were offered")

// scratch has buffers for a ciphertext with its tag.
var scratch = sync.Pool{New: func() any { return new([]byte) }}

// gcmOf returns AES-GCM under a key that is used once, so its nonce can be zero.
func gcmOf(key []byte) (aead cipher.AEAD, nonce []byte) {
	block, _ := aes.NewCipher(key) // Only a wrong length fails.
	aead, _ = cipher.NewGCM(block) // Only another cipher fails.
	return aead, make([]byte, aead.NonceSize())
}

func (e encrypted) Expose(buf []byte) ([]byte, error) {
	key := make([]byte, keyBytes)
	_, _ = rand.Read(key) // It never fails.
	sealed := scratch.Get().(*[]byte)
	defer scratch.Put(sealed)
	aead, nonce := gcmOf(key)
	*sealed = aead.Seal((*sealed)[:0], nonce, buf, nil)
	handle, err := e.inner.Expose((*sealed)[:len(buf)])
	if err != nil {
		return nil, err
	}
	return slices.Concat(key, (*sealed)[len(buf):], handle), nil
}

func (e encrypted) Revoke(handle []byte) { e.inner.Revoke(handle[keyBytes+tagBytes:]) }

func (e encrypted) Pull(ctx context.Context, handle, dst []byte) error {
	if len(handle) <= keyBytes+tagBytes {
		return errMalformed
	}
	key, tag, inner := handle[:keyBytes], handle[keyBytes:][:tagBytes], handle[keyBytes+tagBytes:]
	sealed := scratch.Get().(*[]byte)
	defer scratch.Put(sealed)
	*sealed = slices.Grow((*sealed)[:0], len(dst)+tagBytes)[:len(dst)]
	if err := e.inner.Pull(ctx, inner, *sealed); err != nil {
		return err
	}
	aead, nonce := gcmOf(key)
	if _, err := aead.Open(dst[:0], nonce, append(*sealed, tag...), nil); err != nil {
		return errAltered
	}
	return nil
}
