package ship

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/ship"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
)

// A node is a directory of logs, with a chronicle of its own.
type node struct {
	t       *testing.T
	server  *gatewaytest.Server
	client  *client.Client
	dir     string
	options Options
	said    bytes.Buffer
}

func newNode(t *testing.T, server *gatewaytest.Server, pattern string, flags lines.Flags) *node {
	n := &node{t: t, server: server, client: server.Client, dir: t.TempDir()}
	flags.OnBadTime = cmp.Or(flags.OnBadTime, "previous")
	input, err := flags.Options(time.Now)
	check(t, err)
	n.options = Options{
		Chronicle: t.Name(), State: filepath.Join(t.TempDir(), "state"), Host: "n1", Story: "{file}", Once: true, Input: input,
		Patterns: []string{filepath.Join(n.dir, pattern)}, Log: slog.New(slog.NewTextHandler(&n.said, nil)),
	}
	return n
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// add appends to a file, and compresses the text if the name ends in .gz.
func (n *node) add(name, text string) {
	n.t.Helper()
	f, err := os.OpenFile(filepath.Join(n.dir, name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	check(n.t, err)
	if strings.HasSuffix(name, ".gz") {
		text = gzipped(text)
	}
	_, err = f.WriteString(text)
	check(n.t, cmp.Or(err, f.Close()))
}

func gzipped(text string) string {
	var packed strings.Builder
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = w.Write([]byte(text)) // A Builder takes anything.
	_ = w.Close()
	return packed.String()
}

// age makes files look as if they were last written hours ago, in the order given.
func (n *node) age(names ...string) {
	for i, name := range names {
		check(n.t, os.Chtimes(filepath.Join(n.dir, name), time.Time{}, time.Now().Add(time.Duration(i-len(names))*time.Hour)))
	}
}

func (n *node) remove(name string) { check(n.t, os.Remove(filepath.Join(n.dir, name))) }
func (n *node) loseState()         { check(n.t, os.RemoveAll(n.options.State)) }

func (n *node) try() (ship.Status, error) {
	s, err := Open(n.options)
	check(n.t, err)
	defer s.Close()
	return s.Run(n.t.Context(), n.client)
}

func (n *node) ship() ship.Status {
	n.t.Helper()
	status, err := n.try()
	check(n.t, err)
	return status
}

func (n *node) want(story string, want ...string) {
	n.t.Helper()
	if got := n.server.Payloads(n.options.Chronicle, story); !slices.Equal(got, want) {
		n.t.Fatalf("%s has %d events, %.40q\nwant %d, %.40q\n%s", story, len(got), got[:min(len(got), 20)], len(want), want[:min(len(want), 20)], &n.said)
	}
}

func (n *node) wantTimes(story string, want ...string) {
	n.t.Helper()
	var got []string
	for e := range n.server.Client.Replay(n.t.Context(), client.Query{Chronicle: n.options.Chronicle, Stories: []string{story}}).All() {
		got = append(got, e.Time.Format(time.DateTime))
	}
	if !slices.Equal(got, want) {
		n.t.Fatalf("%s has the times %q, want %q", story, got, want)
	}
}

func numbered(from, to int) (text string, each []string) {
	for i := from; i < to; i++ {
		each = append(each, fmt.Sprintf("line %07d %s", i, strings.Repeat("x", 80)))
	}
	return strings.Join(each, "\n") + "\n", each
}

// TestShip has one server for all its cases, since starting one is most of the cost.
func TestShip(t *testing.T) {
	t.Parallel()
	server := gatewaytest.Start(t, gatewaytest.Options{})
	for name, c := range map[string]struct {
		pattern string
		flags   lines.Flags
		run     func(*node)
	}{
		"lines as they are written":    {"app.log", lines.Flags{}, linesAsTheyAreWritten},
		"names of rotations":           {"*", lines.Flags{}, namesOfRotations},
		"a large file is packed":       {"app.log", lines.Flags{}, largeFileIsPacked},
		"an event over the limit":      {"app.log", lines.Flags{}, eventOverTheLimit},
		"a copy without truncation":    {"app.log", lines.Flags{}, copyWithoutTruncation},
		"a link to a dated file":       {"app.log", lines.Flags{}, linkToADatedFile},
		"an unpacked rotation":         {"app.log", lines.Flags{}, unpackedRotation},
		"rotations out of sight":       {"app.log", lines.Flags{}, rotationsOutOfSight},
		"a damaged rotation":           {"app.log", lines.Flags{}, damagedRotation},
		"a damaged state":              {"app.log", lines.Flags{}, damagedState},
		"a lost state, shared story":   {"*.log", lines.Flags{}, lostStateWithSharedStory},
		"a token that may not read":    {"*.log", lines.Flags{}, tokenThatMayNotRead},
		"events of several lines":      {"app.log", lines.Flags{Multiline: `^\d`, TimeField: "1"}, eventsOfSeveralLines},
		"times":                        {"app.log", lines.Flags{TimeField: "1-3", TimeFormat: "syslog", Year: "2020"}, times},
		"a line without a time stops":  {"app.log", lines.Flags{Format: "jsonl", TimeKey: "at", OnBadTime: "stop"}, lineWithoutTimeStops},
		"flags that misread the times": {"*.log", lines.Flags{TimeField: "1-2", OnBadTime: "skip"}, flagsThatMisreadTheTimes},
		"files that are not text":      {"*", lines.Flags{}, filesThatAreNotText},
		"files that are alike":         {"*.log", lines.Flags{}, filesThatAreAlike},
		"flags change during a step":   {"app.log", lines.Flags{TimeField: "1"}, flagsChangeDuringAStep},
		"the journal":                  {"none", lines.Flags{}, theJournal},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.run(newNode(t, server, c.pattern, c.flags))
		})
	}
}

func linesAsTheyAreWritten(n *node) {
	n.add("app.log", "\ufefffirst\r\n\r\n\x00\x00after a hole\nnot UTF-8 \xff\nhal")
	n.ship()
	n.want("app.log", "first", "after a hole", "not UTF-8 \xff")
	if !strings.Contains(n.said.String(), "has no end yet") {
		n.t.Errorf("the half line is not mentioned: %s", &n.said)
	}
	n.add("app.log", "f\n")
	n.ship()
	n.loseState()
	if status := n.ship(); status.Events != 0 {
		n.t.Errorf("after the state was lost: %+v", status)
	}
	n.want("app.log", "first", "after a hole", "not UTF-8 \xff", "half")
}

// fourLines returns a file's text, and adds its lines to a list.
func fourLines(all *[]string) (text string) {
	for range 4 {
		*all = append(*all, fmt.Sprint("line ", len(*all)))
		text += (*all)[len(*all)-1] + "\n"
	}
	return text
}

func (n *node) rename(from, to string) {
	check(n.t, os.Rename(filepath.Join(n.dir, from), filepath.Join(n.dir, to)))
}

func linkToADatedFile(n *node) {
	var all []string
	for day, link := range []func(string, string) error{os.Symlink, os.Link, os.Symlink} {
		dated := fmt.Sprint("app.log-2026030", day+1)
		n.add(dated, fourLines(&all))
		check(n.t, link(filepath.Join(n.dir, dated), filepath.Join(n.dir, "next")))
		n.rename("next", "app.log")
		n.ship()
		n.add(dated, fourLines(&all))
		n.ship()
		n.ship()
		n.want("app.log", all...)
	}
}

func unpackedRotation(n *node) {
	var all []string
	first := fourLines(&all)
	n.add("app.log.1.gz", first)
	n.add("app.log", "")
	n.age("app.log.1.gz")
	n.ship()
	n.remove("app.log.1.gz")
	n.add("app.log.1", first)
	n.age("app.log.1")
	n.ship()
	n.add("app.log.1.gz", fourLines(&all))
	n.age("app.log.1", "app.log.1.gz")
	n.ship()
	n.want("app.log", all...)
	n.rename("app.log.1.gz", "app.log.2.gz")
	n.ship()
	n.want("app.log", all...)
}

func rotationsOutOfSight(n *node) {
	var all []string
	names := []string{"app.log.2.gz", "app.log.1", "app.log"}
	for _, name := range names {
		n.add(name, fourLines(&all))
	}
	n.age(names...)
	n.ship()
	for _, move := range []func(name string){func(name string) { n.rename(name, "away-"+name) }, func(name string) { n.rename("away-"+name, name) }} {
		move(names[0])
		move(names[1])
		n.add("app.log", fourLines(&all))
		n.ship()
	}
	n.ship()
	n.want("app.log", all...)
}

func namesOfRotations(n *node) {
	names := strings.Fields(`a a.1 a.2.gz a.10.gz b.log-20260301 b.log-20260228.gz c.log c.1.log d-2026-03-01.9.log d-2026-03-01.10.log
		d.log e.log e.log.old rank.0 rank.1 slurm-20260301.out`)
	for _, name := range names {
		n.add(name, name+"\n")
	}
	check(n.t, os.Mkdir(filepath.Join(n.dir, "a.3"), 0o700))
	check(n.t, os.Symlink("nowhere", filepath.Join(n.dir, "a.4")))
	n.ship()
	n.want("a", "a.10.gz", "a.2.gz", "a.1", "a")
	n.want("b.log", "b.log-20260228.gz", "b.log-20260301")
	n.want("c.log", "c.1.log", "c.log")
	n.want("d.log", "d-2026-03-01.9.log", "d-2026-03-01.10.log", "d.log")
	n.want("e.log", "e.log.old", "e.log")
	n.want("rank.0", "rank.0")
	n.want("rank.1", "rank.1")

	n.add("slurm-20260301.out.gz", "slurm-20260301.out\nlast words\n")
	n.remove("slurm-20260301.out")
	n.ship()
	n.want("slurm-20260301.out", "slurm-20260301.out", "last words")
}

// The files begin alike for longer than a fingerprint's head, and take several steps.
func largeFileIsPacked(n *node) {
	banner, bannerLines := numbered(0, 100)
	sent, sentLines := numbered(100, 1000)
	unsent, unsentLines := numbered(1000, 50_000)
	next, nextLines := numbered(50_000, 52_000)
	n.add("app.log", banner+sent)
	n.ship()
	n.add("app.log.1.gz", banner+sent+unsent)
	check(n.t, os.WriteFile(filepath.Join(n.dir, "app.log"), []byte(banner+next), 0o600))
	if status := n.ship(); status.Losses+uint64(status.Behind) > 0 {
		n.t.Errorf("%+v", status)
	}
	n.loseState()
	n.ship()
	n.want("app.log", slices.Concat(bannerLines, sentLines, unsentLines, bannerLines, nextLines)...)
}

func eventOverTheLimit(n *node) {
	long := strings.Repeat("x", client.MaxEventBytes)
	n.add("app.log", "before\n"+long+"rest\nafter\n")
	n.ship()
	n.want("app.log", "before", long, "rest", "after")
}

func copyWithoutTruncation(n *node) {
	text, all := numbered(0, 10)
	n.add("app.log", text)
	n.ship()
	n.add("app.log.1", text)
	n.add("app.log", "more\n")
	n.ship()
	n.want("app.log", append(all, "more")...)
	if !strings.Contains(n.said.String(), "taken for a copy") {
		n.t.Errorf("the copy is not mentioned: %s", &n.said)
	}
}

func damagedRotation(n *node) {
	packed := gzipped("one\n") + gzipped("two\n")[:12]
	check(n.t, os.WriteFile(filepath.Join(n.dir, "app.log.1.gz"), []byte(packed), 0o600))
	n.add("app.log", "three\n")
	n.age("app.log.1.gz")
	if first, second := n.ship(), n.ship(); first.Losses != 1 || second.Losses != 0 {
		n.t.Errorf("first %+v, then %+v", first, second)
	}
	n.want("app.log", "one", "three")
}

func damagedState(n *node) {
	n.add("app.log", "same\nsame\n")
	n.ship()
	path := filepath.Join(n.options.State, "files")
	text, err := os.ReadFile(path)
	check(n.t, err)
	check(n.t, os.WriteFile(path, bytes.Replace(text, []byte("Offset"), []byte("0ffset"), 1), 0o600))
	n.add("app.log", "same\n")
	n.ship()
	n.want("app.log", "same", "same", "same")
	n.options.Chronicle = "another"
	if _, err := n.try(); !errors.Is(err, client.ErrInvalidArgument) {
		n.t.Errorf("with the state of another chronicle: %v", err)
	}
}

func lostStateWithSharedStory(n *node) {
	n.options.Story = "all"
	n.add("quiet.log", "early\n")
	n.ship()
	text, busy := numbered(0, 1000)
	n.add("busy.log", text)
	n.ship()
	n.loseState()
	n.add("quiet.log", "late\n")
	n.ship()
	n.want("all", slices.Concat([]string{"early"}, busy, []string{"late"})...)
}

func tokenThatMayNotRead(n *node) {
	var err error
	n.client, err = n.server.Connect(n.t.Context(), n.server.Mint(client.Write))
	check(n.t, err)
	defer n.client.Close()
	n.add("a.log", "one\n")
	n.ship()
	n.loseState()
	n.add("b.log", "new\n")
	if _, err := n.try(); !errors.Is(err, ship.ErrMayNotRead) {
		n.t.Fatalf("got %v", err)
	}
	n.want("a.log", "one")
	n.want("b.log", "new")
	n.options.Resend = true
	n.ship()
	n.want("a.log", "one", "one")
}

func eventsOfSeveralLines(n *node) {
	n.add("app.log", "2020-03-01T10:00:00Z failed\r\n  at a\r\n\r\n  at b\r\n\r\n2020-03-01T10:00:01Z again\n  at c\n")
	n.ship()
	n.loseState()
	n.add("app.log", "2020-03-01T10:00:01Z fine\n")
	n.ship()
	n.want("app.log", "2020-03-01T10:00:00Z failed\n  at a\n\n  at b", "2020-03-01T10:00:01Z again\n  at c", "2020-03-01T10:00:01Z fine")
}

func times(n *node) {
	n.add("app.log", "banner\nDec 31 23:59:59 old\n")
	n.ship()
	n.add("app.log", "no time\nJan  1 00:00:01 new\n")
	if status := n.ship(); status.Undated != 1 {
		n.t.Errorf("%+v", status)
	}
	n.want("app.log", "banner", "Dec 31 23:59:59 old", "no time", "Jan  1 00:00:01 new")
	n.wantTimes("app.log", "2020-12-31 23:59:59", "2020-12-31 23:59:59", "2020-12-31 23:59:59", "2021-01-01 00:00:01")
}

func lineWithoutTimeStops(n *node) {
	const good, future = `{"at":"2020-03-01T10:00:00Z"}`, `{"at":"2200-03-01T10:00:00Z"}`
	n.add("app.log", good+"\n"+future+"\n"+good+"\n")
	if _, err := n.try(); err == nil || !strings.Contains(err.Error(), "is in the future") {
		n.t.Fatalf("got %v", err)
	}
	n.want("app.log", good)
	n.options.Input = newNode(n.t, n.server, "", lines.Flags{Format: "jsonl", TimeKey: "at"}).options.Input
	n.ship()
	n.want("app.log", good, future, good)
}

// wantRefusal runs the shipper on one log, of which nothing may be stored.
func (n *node) wantRefusal(log, phrase string) {
	n.t.Helper()
	n.options.Patterns = []string{filepath.Join(n.dir, log)}
	if status, err := n.try(); err == nil || !strings.Contains(err.Error(), phrase) || status.Events > 0 {
		n.t.Errorf("%s: got %+v and %v, want %q", log, status, err, phrase)
	}
}

func flagsThatMisreadTheTimes(n *node) {
	n.add("order.log", "13/06/2020 10:00:00 a\n")
	n.wantRefusal("order.log", "%d/%m/%Y")
	n.add("zone.log", "banner\n2020-06-01 10:00:00 CEST a\n")
	n.wantRefusal("zone.log", `the zone "CEST"`)
	n.options.Input = newNode(n.t, n.server, "", lines.Flags{TimeField: "1"}).options.Input
	n.wantRefusal("zone.log", "--time-field 1-2")

	n.options.Input = newNode(n.t, n.server, "", lines.Flags{TimeField: "1-2", TZ: "Europe/Paris"}).options.Input
	n.add("zone.log", "01/02/2020 10:00:00 is only one odd line\n")
	n.ship()
	n.wantTimes("zone.log", "2020-06-01 08:00:00", "2020-06-01 08:00:00", "2020-06-01 08:00:00")
}

func filesThatAreNotText(n *node) {
	var archive strings.Builder
	w := tar.NewWriter(&archive)
	check(n.t, cmp.Or(w.WriteHeader(&tar.Header{Name: "empty"}), w.Close()))
	n.add("logs.tar.gz", archive.String())
	n.wantRefusal("logs.tar", "is a tar file")
	n.add("logs.tgz", gzipped("one\n")+"\n")
	n.wantRefusal("logs.tgz", "is gzip data")
	n.add("wide", "\xff\xfea\x00\n\x00")
	n.wantRefusal("wide", "is UTF-16")
}

func filesThatAreAlike(n *node) {
	wantDoubt := func(phrase string) {
		n.t.Helper()
		n.said.Reset()
		if status := n.ship(); !strings.Contains(n.said.String(), phrase) || status.Losses > 0 {
			n.t.Errorf("got %+v and %q, want %q", status, &n.said, phrase)
		}
	}
	replace := func(name, text string) {
		n.add("draft", text)
		check(n.t, os.Rename(filepath.Join(n.dir, "draft"), filepath.Join(n.dir, name)))
	}
	text, all := numbered(0, 4)
	n.add("short.log", "ok\n")
	n.add("long.log", text)
	n.age("short.log")
	n.ship()
	check(n.t, os.WriteFile(filepath.Join(n.dir, "short.log"), []byte("ok\n"), 0o600))
	wantDoubt("has not grown")
	replace("long.log", text+"more\n")
	wantDoubt("has been replaced")
	n.want("long.log", append(all, "more")...)

	if s, _, _ := stat(filepath.Join(n.dir, "short.log")); s.Born == 0 {
		return // The file system cannot show that the next file is new.
	}
	time.Sleep(20 * time.Millisecond) // Files' times are coarse.
	replace("short.log", "ok\nagain\n")
	n.ship()
	n.want("short.log", "ok", "ok", "again")
}

// The first run may not write, so its step is left to be repeated.
func flagsChangeDuringAStep(n *node) {
	const first, last = "2020-03-01T10:00:00Z first", "2020-03-01T10:00:01Z last"
	n.add("app.log", first+"\nno time\n"+last+"\n")
	reader, err := n.server.Connect(n.t.Context(), n.server.Mint(client.Read))
	check(n.t, err)
	defer reader.Close()
	n.client = reader
	if _, err := n.try(); !errors.Is(err, client.ErrNotAuthorized) {
		n.t.Fatalf("got %v", err)
	}
	lenient := n.options.Input
	n.client, n.options.Input = n.server.Client, newNode(n.t, n.server, "", lines.Flags{TimeField: "1", OnBadTime: "stop"}).options.Input
	n.wantRefusal("app.log", "is not a time")
	n.options.Input = lenient
	n.ship()
	n.want("app.log", first, "no time", last)
}
