package lines

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

func readLoghub(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testtools.Data(t, "loghub"), name+"_2k.log"))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestLoghub(t *testing.T) {
	unixField := func(i int) func(string) (time.Time, error) {
		return func(line string) (time.Time, error) {
			seconds, err := strconv.ParseInt(strings.Fields(line)[i], 10, 64)
			return time.Unix(seconds, 0), err
		}
	}
	for name, c := range map[string]struct {
		flags  Flags
		timeOf func(line string) (time.Time, error)
	}{
		"BGL": {Flags{TimeField: "2"}, unixField(1)},
		"HPC": {Flags{TimeField: "5"}, unixField(4)},
		"HDFS": {Flags{TimeField: "1-2", TimeFormat: "%y%m%d %H%M%S"},
			func(line string) (time.Time, error) { return time.Parse("060102 150405", line[:13]) }},
		"Linux": {Flags{TimeField: "1-3", TimeFormat: "syslog", Year: "2005"},
			func(line string) (time.Time, error) { return time.Parse("2006 "+time.Stamp, "2005 "+line[:15]) }},
	} {
		t.Run(name, func(t *testing.T) {
			text := readLoghub(t, name)
			r := newReader(t, c.flags, strings.NewReader(text))
			for i, line := range strings.Split(strings.TrimSuffix(text, "\r\n"), "\r\n") {
				want, err := c.timeOf(line)
				if err != nil {
					t.Fatal(err)
				}
				if rec, err := r.Next(); err != nil || rec.Line != int64(i+1) || !rec.Time.Equal(want) || string(rec.Data) != line {
					t.Fatalf("line %d: got %v %q, %v, want %v %q", i+1, rec.Time, rec.Data, err, want, line)
				}
			}
			if _, err := r.Next(); err != io.EOF || r.Notes() != nil {
				t.Errorf("at the end: %v, notes %q", err, r.Notes())
			}
		})
	}
}

func TestLoghubPackedDateIsNotAUnixTime(t *testing.T) {
	_, err := newReader(t, byField, strings.NewReader(readLoghub(t, "HDFS"))).Next()
	if err == nil || !strings.HasPrefix(err.Error(), `in:1: "081109" `+notUnix.cause) {
		t.Errorf("got %v", err)
	}
}
