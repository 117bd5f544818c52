package lines

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/tidemark-log/tidemark/client"
)

// packed returns the lines "one" and "two" as the format's own program compresses them.
// The files named wide were made with zstd --long=27 and xz --lzma2=dict=64MiB.
func packed(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// tarred takes names and contents in turn. A name that ends in / is a directory.
func tarred(t *testing.T, format tar.Format, files ...string) string {
	t.Helper()
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for i := 0; i < len(files); i += 2 {
		content := strings.ReplaceAll(files[i+1], "@@", at)
		if err := w.WriteHeader(&tar.Header{Name: files[i], Size: int64(len(content)), Format: format}); err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(w, content) // Close reports any failure.
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func inUTF16(text string, bigEndian bool) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(bom + text)) {
		if bigEndian {
			unit = unit<<8 | unit>>8
		}
		b = append(b, byte(unit), byte(unit>>8))
	}
	return string(b)
}

func decompressed(r io.Reader) (string, error) {
	content, err := Decompress(r)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(content)
	return string(text), errors.Join(err, content.Close())
}

func TestDecompress(t *testing.T) {
	const two = "one\ntwo\n"
	for _, name := range []string{"two.gz", "two.zst", "two.xz", "two.bz2"} {
		t.Run(name, func(t *testing.T) {
			file := packed(t, name)
			for in, want := range map[string]string{file: two, file + file: two + two, file + strings.Repeat("\x00", 512): two} {
				if got, err := decompressed(iotest.OneByteReader(strings.NewReader(in))); got != want || err != nil {
					t.Errorf("%q: got %q, %v", in, got, err)
				}
			}
			const longestMagic = 10
			for n := longestMagic; n < len(file); n++ {
				if got, err := decompressed(strings.NewReader(file[:n])); !errors.Is(err, io.ErrUnexpectedEOF) {
					t.Errorf("cut at %d: got %q, %v", n, got, err)
				}
				damaged := []byte(file)
				damaged[n] ^= 0x10
				if got, err := decompressed(bytes.NewReader(damaged)); err == nil && got != two {
					t.Errorf("damaged at %d: got %q", n, got)
				}
			}
			if _, err := decompressed(strings.NewReader(file + "a line that was added later\n")); err == nil {
				t.Error("text after the end is passed over in silence")
			}
			broken := errors.New("broken")
			if _, err := decompressed(io.MultiReader(strings.NewReader(file[:20]), iotest.ErrReader(broken))); !errors.Is(err, broken) || errors.As(err, new(*fault)) {
				t.Errorf("a failed read gives %v", err)
			}
		})
	}
	for _, plain := range []string{"", "B", "BZh9 is a word\n", "\x1f\n", "\xff\xfea\x00"} {
		if got, err := decompressed(strings.NewReader(plain)); got != plain || err != nil {
			t.Errorf("%q: got %q, %v", plain, got, err)
		}
	}
}

func TestPackedFiles(t *testing.T) {
	two := []string{"1 - one", "2 - two"}
	logs := tarred(t, tar.FormatGNU, "log/", "", "log/a", "one", "log/._a", "\x00\x05\x16\x07", "log/empty", "", "log/b", bom+"two\n")
	const block = 512
	for name, c := range map[string]struct {
		flags Flags
		in    string
		want  []string
	}{
		"zstd":           {in: packed(t, "two-wide.zst"), want: two},
		"pzstd":          {in: "P*M\x18\x04\x00\x00\x00size" + packed(t, "two.zst"), want: two},
		"xz":             {in: packed(t, "two-wide.xz"), want: two},
		"bzip2":          {in: packed(t, "two.bz2"), want: two},
		"empty bzip2":    {in: "BZh9\x17rE8P\x90\x00\x00\x00\x00"},
		"a NUL of gzip":  {in: packed(t, "two.gz") + "\x00", want: two},
		"twice":          {in: gzipped(packed(t, "two.xz")), want: two},
		"five times":     {in: gzipped(gzipped(gzipped(gzipped(gzipped("a"))))), want: []string{"fatal in:1: the input is packed over 4 times…"}},
		"UTF-16":         {in: inUTF16("one\r\ntwo\r\n", false), want: two},
		"UTF-16BE, gzip": {in: gzipped(inUTF16("é😀\u0a0a", true)), want: []string{"1 - é😀\u0a0a"}},
		"UTF-32":         {in: "\xff\xfe\x00\x00a\x00\x00\x00", want: []string{"fatal in:1: the input is UTF-32…"}},
		"tar":            {in: logs, want: two},
		"tar.gz":         {in: gzipped(logs), want: two},
		"joined tars":    {in: tarred(t, tar.FormatPAX, "é", "one") + tarred(t, tar.FormatUSTAR, "b", "two"), want: two},
		"rotated logs": {in: gzipped(tarred(t, tar.FormatPAX, "old.tar", logs, "a.1.bz2", packed(t, "two.bz2"), "a", inUTF16("five", false))),
			want: append(two, "3 - one", "4 - two", "5 - five")},
		"tar cut in a file":     {in: logs[:2*block+2], want: []string{`fatal in:1: at line 1 of "log/a", the tar data is cut short…`}},
		"tar cut between files": {in: logs[:3*block], want: []string{"1 - one", "fatal in:2: the tar data is cut short…"}},
		"tar with a bad sum":    {in: strings.Replace(gzipped(logs), "two", "too", 1), want: []string{"1 - one", "2 - too", "fatal in:3: the gzip data is damaged…"}},
		"each file has a header": {byName, tarred(t, tar.FormatGNU, "a", "time,n\n@@,1\n", "b", "n;time\n2;@@\n3;x\n"),
			[]string{"2 03-15T10:20 @,1", "4 03-15T10:20 2;@", `in:5: at line 3 of "b", "x" is not a time…`}},
		"each file has its own events": {Flags{Multiline: "^a"}, tarred(t, tar.FormatGNU, "1", "a\nb\n", "2", "c\na\n"),
			[]string{"1 - a\nb", "3 - c", "4 - a"}},
	} {
		t.Run(name, func(t *testing.T) { wantTranscript(t, c.flags, c.in, c.want) })
	}
}

// countingGate has no limit, and remembers the most that was taken.
type countingGate struct{ taken, most int }

func (g *countingGate) Give(bytes int) { g.taken -= bytes }
func (g *countingGate) Take(bytes int) error {
	g.taken += bytes
	g.most = max(g.most, g.taken)
	return nil
}

func TestSharedReadersAccountForTheirMemory(t *testing.T) {
	long := strings.Repeat("x", 100<<10)
	for _, c := range []struct {
		flags       Flags
		in, last    string
		least, most int
	}{
		{Flags{}, packed(t, "two.gz"), "2 - two", 0, 0},
		{Flags{}, tarred(t, tar.FormatGNU, "a", packed(t, "two.xz"), "b", packed(t, "two.zst")), "4 - two", sharedWindowBytes, 10 << 20},
		{Flags{}, packed(t, "two-wide.xz"), "fatal in:1: the xz data needs a window of over 8 MiB", 0, 10 << 20},
		{Flags{}, packed(t, "two-wide.zst"), "fatal in:1: the zstd data needs a window of over 8 MiB", 0, 10 << 20},
		{Flags{}, long + "\rb\r", "2 - b", len(long), 1 << 20},
		{Flags{Multiline: "^a"}, "a\n" + strings.Repeat("b\n", 50<<10) + "a" + long + "\nc", "51202 - a" + long + "\nc", len(long), 1 << 20},
		{lenient(byField), strings.Repeat(long[:1000]+"\n", 100) + at, "in: lines before the first", 100_000, 1 << 20},
	} {
		var gate countingGate
		r := newReader(t, c.flags, strings.NewReader(c.in))
		r.Share(&gate)
		got := transcript(r)
		r.Close()
		if last := got[len(got)-1]; !strings.HasPrefix(last, c.last) || gate.taken != 0 || gate.most < c.least || gate.most > c.most {
			t.Errorf("%.20q: got %.80q, with %+v", c.in, last, gate)
		}
	}
}

func TestFilesThatAreLongerThanAnEventBeforeTheirFirstLF(t *testing.T) {
	const size = client.MaxEventBytes + 2*bufferBytes
	hole := io.MultiReader(io.LimitReader(endless("\x00"), size), strings.NewReader("a\n"))
	if rec, err := newReader(t, Flags{}, hole).Next(); err != nil || string(rec.Data) != "a" {
		t.Errorf("after a hole: got %.20q, %v", rec.Data, err)
	}
	line := strings.Repeat("x", 999)
	r := newReader(t, Flags{}, endless(line+"\r"))
	for n := range int64(size / len(line)) {
		if rec, err := r.Next(); err != nil || rec.Line != n+1 || string(rec.Data) != line {
			t.Fatalf("with CRs: line %d is %d, of %d bytes, %v", n+1, rec.Line, len(rec.Data), err)
		}
	}
}
