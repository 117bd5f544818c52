// Package name says what a chronicle or story may be called, and what its
// directory in the archive is called.
//
// This package is implementation and may change.
package name

import (
	"strings"
	"unicode/utf8"

	"github.com/tidemark-log/tidemark/core/errs"
)

// MaxBytes bounds an escaped name. It is what file systems allow.
const MaxBytes = 255

var (
	escaper   = strings.NewReplacer("%", "%25", "/", "%2F", "\x00", "%00")
	unescaper = strings.NewReplacer("%25", "%", "%2F", "/", "%00", "\x00", "%2E", ".")
)

// Escape returns the directory name for a chronicle or story. No two names
// share one, and none is "%manifest" or another "%" followed by a word.
func Escape(name string) string {
	switch name {
	case "":
		return "%"
	case ".", "..":
		return strings.Repeat("%2E", len(name))
	default:
		return escaper.Replace(name)
	}
}

// Unescape undoes Escape, and reports whether dir is a name that it gives.
func Unescape(dir string) (name string, ok bool) {
	if dir != "%" {
		name = unescaper.Replace(dir)
	}
	return name, Escape(name) == dir
}

// Dir returns a story's directory in the archive.
func Dir(chronicle, story string) string { return Escape(chronicle) + "/" + Escape(story) }

// Check returns an error for the first name that is not allowed.
func Check(names ...string) error {
	for _, name := range names {
		// The manifest is JSON, which cannot carry other bytes.
		if !utf8.ValidString(name) {
			return errs.New(errs.InvalidArgument, "the name %.60q is not valid UTF-8; choose another", name)
		}
		if size := len(Escape(name)); size > MaxBytes {
			return errs.New(errs.InvalidArgument,
				"the name %.40q… takes %d bytes and the limit is %d (/, %% and NUL count as three); choose a shorter one",
				name, size, MaxBytes)
		}
	}
	return nil
}
