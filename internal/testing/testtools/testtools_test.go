package testtools

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/hdf5"
)

// recorder notes how a helper ends a test, in place of ending ours.
type recorder struct {
	testing.TB
	verdict string
}

func (r *recorder) end(verdict string) {
	r.verdict = verdict
	runtime.Goexit()
}

func (r *recorder) Skip(args ...any)                  { r.end("skip: " + fmt.Sprint(args...)) }
func (r *recorder) Skipf(format string, args ...any)  { r.Skip(fmt.Sprintf(format, args...)) }
func (r *recorder) Fatal(args ...any)                 { r.end("fail: " + fmt.Sprint(args...)) }
func (r *recorder) Fatalf(format string, args ...any) { r.Fatal(fmt.Sprintf(format, args...)) }

func wantVerdict(t *testing.T, prefix string, helper func(testing.TB)) {
	t.Helper()
	r, done := &recorder{TB: t, verdict: "pass"}, make(chan struct{})
	go func() {
		defer close(done)
		helper(r)
	}()
	if <-done; !strings.HasPrefix(r.verdict, prefix) {
		t.Errorf("got %q, want it to start with %q", r.verdict, prefix)
	}
}

// emptyMachine returns a tools directory and a PATH with nothing in them.
func emptyMachine(t *testing.T) (tools, path string) {
	root, path := t.TempDir(), t.TempDir()
	t.Setenv("TIDEMARK_TOOLS", root)
	t.Setenv("PATH", path+string(os.PathListSeparator)+path)
	t.Setenv("CI", "")
	return filepath.Join(root, "bin"), path
}

func install(t *testing.T, dir, name string, exitStatus int) string {
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, fmt.Appendf(nil, "#!/bin/sh\nexit %d\n", exitStatus), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestMissingToolSkipsButFailsInCI(t *testing.T) {
	emptyMachine(t)
	for ci, verdict := range map[string]string{"": "skip: missing tool:", "true": "fail: missing tool:"} {
		t.Setenv("CI", ci)
		wantVerdict(t, verdict, func(t testing.TB) { Program(t, "etcd") })
		wantVerdict(t, verdict, func(t testing.TB) { H5Dumps(t) })
		wantVerdict(t, verdict, func(t testing.TB) { Python(t) })
	}
}

func TestToolsDirectoryComesFirst(t *testing.T) {
	tools, path := emptyMachine(t)
	second := install(t, path, "h5dump", 0)
	wantVerdict(t, "pass", func(t testing.TB) { H5Dumps(t) })
	t.Setenv("CI", "true")
	wantVerdict(t, "fail: missing tool:", func(t testing.TB) { H5Dumps(t) })

	first := install(t, tools, "h5dump", 0)
	if got := Program(t, "h5dump"); got != first {
		t.Errorf("Program = %s, want %s", got, first)
	}
	if got, want := H5Dumps(t), []string{first, second}; !slices.Equal(got, want) {
		t.Errorf("H5Dumps = %q, want %q", got, want)
	}
}

func TestPythonWithoutH5pyIsPassedOver(t *testing.T) {
	tools, path := emptyMachine(t)
	install(t, tools, "python3", 1)
	if want, got := install(t, path, "python3", 0), Python(t); got != want {
		t.Errorf("Python = %s, want %s", got, want)
	}
}

func TestAbsentDataSkipsEvenInCI(t *testing.T) {
	t.Setenv("CI", "true")
	root := t.TempDir()
	for _, value := range []string{"", root} {
		t.Setenv("TIDEMARK_TEST_DATA", value)
		wantVerdict(t, "skip: no test data", func(t testing.TB) { Data(t, "logs") })
	}
	if want, got := filepath.Dir(install(t, filepath.Join(root, "logs"), "sample", 0)), Data(t, "logs"); got != want {
		t.Errorf("Data = %s, want %s", got, want)
	}
}

func TestDiffRowsSeesEveryField(t *testing.T) {
	want := []hdf5.Row{{}}
	for _, got := range [][]hdf5.Row{nil, {{}, {}}, {{StoryID: 1}}, {{Time: 1}}, {{Client: 1}}, {{Index: 1}}, {{Payload: []byte{0}}}} {
		if DiffRows(got, want) == "" {
			t.Errorf("%v passes for %v", got, want)
		}
	}
	if diff := DiffRows([]hdf5.Row{{Payload: []byte{}}}, want); diff != "" {
		t.Errorf("an empty payload differs from a nil one: %s", diff)
	}
}
