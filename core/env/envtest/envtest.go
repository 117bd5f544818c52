// Package envtest holds the contract tests of package env. The simulator and
// the production host both pass them, which is the ground for trusting that
// what holds in one holds in the other.
//
// Each suite takes a harness, which it calls once for each case, in a subtest.
// The harness builds a fresh world without faults and runs the case in it. The
// cases keep the rules of the core: they call an FS or a Catalog only inside
// Offload, tell the time only by their Env, and never call t.FailNow in a task.
//
// This package is implementation and may change.
package envtest

import (
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"
)

// patience bounds the waits for what must happen. Only a failing case uses it up.
const patience = 30 * time.Second

// checker reports the failures of one task. A failure ends the task by a
// panic, since runtime.Goexit would take a scheduler of coroutines with it.
type checker struct {
	t      *testing.T
	failed bool
}

// check runs body up to its first failure. It recovers no other panic.
func check(t *testing.T, body func(*checker)) {
	c := &checker{t: t}
	defer func() {
		if c.failed {
			_ = recover()
		}
	}()
	body(c)
}

// expectEnd returns what a case calls when it is over, and fails the test if
// it never does. A harness cannot then pass by abandoning a blocked case.
func expectEnd(t *testing.T) (ended func()) {
	over := false
	t.Cleanup(func() {
		if !over {
			t.Error("the case did not run to its end")
		}
	})
	return func() { over = true }
}

func (c *checker) that(holds bool, format string, args ...any) {
	c.t.Helper()
	if !holds {
		message := fmt.Sprintf(format, args...)
		c.t.Error(message)
		c.failed = true
		panic(message)
	}
}

func (c *checker) ok(err error) {
	c.t.Helper()
	c.that(err == nil, "unexpected error: %v", err)
}

func (c *checker) is(err, want error) {
	c.t.Helper()
	c.that(errors.Is(err, want), "got the error %v, want %v", err, want)
}

func (c *checker) equal(got, want any) {
	c.t.Helper()
	c.that(reflect.DeepEqual(got, want), "got %#v, want %#v", got, want)
}

// errOf drops a call's value.
func errOf[T any](_ T, err error) error { return err }

// pattern returns bytes in which a misplaced stretch shows.
func pattern(size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(i%251 + size)
	}
	return b
}
