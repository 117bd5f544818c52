package name

import (
	"errors"
	"flag"
	"io/fs"
	"log"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/errs"
)

// TestMain makes runs repeatable. Pass -rapid.seed=0 to explore.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

func TestEscapingIsChronoLogs(t *testing.T) {
	for name, dir := range map[string]string{
		"fans": "fans", "x.y": "x.y", "...": "...", "a b\n\\é": "a b\n\\é",
		"a/b": "a%2Fb", "100%": "100%25", "a\x00": "a%00", "../x": "..%2Fx",
		".": "%2E", "..": "%2E%2E", "": "%", "%": "%25", "%2E": "%252E", "%manifest": "%25manifest",
	} {
		if back, ok := Unescape(dir); Escape(name) != dir || back != name || !ok {
			t.Errorf("%q: got %q, and %q back", name, Escape(name), back)
		}
	}
}

func TestOtherDirectoriesAreNoNames(t *testing.T) {
	for _, dir := range []string{"", ".", "..", "%manifest", "%tmp", "%%", "a%", "%2f", "%41", "a%2E", "%2E.", "%2E%2E%2E", "a/b", "\x00"} {
		if name, ok := Unescape(dir); ok {
			t.Errorf("%q was taken for %q", dir, name)
		}
	}
}

func TestAnyNameBecomesOneDirectoryAndComesBack(t *testing.T) {
	sections := rapid.OneOf(rapid.SampledFrom([]string{"%", "/", ".", "\x00", "2E", "2F", "25", "00"}), rapid.String())
	rapid.Check(t, func(t *rapid.T) {
		name := strings.Join(rapid.SliceOfN(sections, 0, 6).Draw(t, "sections"), "")
		dir := Escape(name)
		if !fs.ValidPath(dir) || dir == "." || strings.ContainsAny(dir, "/\x00") {
			t.Fatalf("%q is not one directory", dir)
		}
		if back, ok := Unescape(dir); back != name || !ok {
			t.Fatalf("%q comes back as %q, %v", dir, back, ok)
		}
	})
}

func TestCheckCountsEscapedBytes(t *testing.T) {
	for name, allowed := range map[string]bool{
		"": true, "..": true, "\xff": false,
		strings.Repeat("a", 255): true, strings.Repeat("a", 256): false,
		strings.Repeat("/", 85): true, strings.Repeat("/", 85) + "a": false,
		strings.Repeat("é", 127): true, strings.Repeat("é", 128): false,
	} {
		if err := Check("fine", name); allowed && err != nil || !allowed && !errors.Is(err, errs.InvalidArgument) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
