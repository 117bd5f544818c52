//go:build !linux

package rig

import (
	"context"
	"errors"
)

// Isolate fails, since only Linux has the namespaces.
func Isolate(context.Context, ...string) error { return mountOwn() }

func mountOwn() error { return errors.New("cannot make network namespaces; run this on Linux") }
