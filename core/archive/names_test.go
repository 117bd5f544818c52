package archive_test

import (
	"math"
	"testing"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/name"
)

func TestFileNamesAreChronoLogs(t *testing.T) {
	for base, n := range map[string]archive.FileName{
		"1800000030.2.1799999000000000005.8.112.vlen.h5": {1800000030, 2, 1799999000000000005, 8, 112, false},
		"1800000030.2.1799999000000000005.8.113.cols.h5": {1800000030, 2, 1799999000000000005, 8, 113, true},
		"0.4294967295.0.18446744073709551615.0.vlen.h5":  {Group: math.MaxUint32, Incarnation: math.MaxUint64},
	} {
		if parsed, ours := archive.ParseFileName(base); n.String() != base || parsed != n || !ours {
			t.Errorf("%s: got %s, and %+v", base, n, parsed)
		}
	}
}

func TestOtherNamesAreNotOurs(t *testing.T) {
	for _, base := range []string{
		"", ".vlen.h5", "1.2.3.4.5", "1.2.3.4.vlen.h5", "1.2.3.4.5.6.vlen.h5", "1.2.3.4.5.vlen.h5.tmp", "1.2.3.4.5.vlen.1.h5",
		"01.2.3.4.5.vlen.h5", "1.2.3.-4.5.vlen.h5", "1.4294967296.3.4.5.vlen.h5", "1.2.3.18446744073709551616.5.vlen.h5",
		"rack7.fans.1800000030.vlen.h5",
	} {
		if n, ours := archive.ParseFileName(base); ours {
			t.Errorf("%q was taken for %+v", base, n)
		}
	}
}

func TestEachStoryHasADirectoryOfItsOwn(t *testing.T) {
	for want, names := range map[string][2]string{
		"x.y/z": {"x.y", "z"}, "x/y.z": {"x", "y.z"}, "x%2Fy/z": {"x/y", "z"}, "%/%2E%2E": {"", ".."}, "%25tmp/s": {archive.TempDir, "s"},
	} {
		if got := name.Dir(names[0], names[1]); got != want {
			t.Errorf("%q: got %s, want %s", names, got, want)
		}
	}
}
