package certs

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// readPEM parses the first block of a file.
func readPEM[T any](path string, parse func(der []byte) (*T, error)) (*T, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(text); block != nil {
		if value, err := parse(block.Bytes); err == nil {
			return value, nil
		}
	}
	return nil, fmt.Errorf("%s is damaged, or was made by another tool; move it away to have a new one made", path)
}

// writePEM replaces a file whole or not at all, and durably.
func writePEM(path string, block *pem.Block, mode fs.FileMode) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-*") // Only its owner can read the draft.
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	if err := errors.Join(pem.Encode(draft, block), draft.Chmod(mode), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
