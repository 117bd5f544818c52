package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// This file has what the Python and C clients' writers must both do. Each has a driver in
// its tests folder, which opens a writer and then obeys lines of a command, a number and
// data in hex. It answers each with "ok", or with a kind of error and its text.

// clientSite is a user with a server, and a copy of the clients' folders.
type clientSite struct {
	*sandbox
	daemon *running
	url    string
}

func newClientSite(t *testing.T, args ...string) *clientSite {
	s := &clientSite{sandbox: newSandbox(t)}
	for _, dir := range []string{"client/python", "client/c", "client/chronolog"} { // reading them also tells go test's cache of a change
		check(t, os.CopyFS(s.path(dir), os.DirFS(filepath.Join("../..", dir))))
	}
	s.server = s.lastingAddr()
	web := s.lastingAddr()
	s.daemon = &running{args: append([]string{"serve", "--data", "tidemark-data", "--listen", s.server, "--http", web}, args...)}
	s.restart(s.daemon)
	s.url = "http://" + web
	return s
}

// user returns another program's command, which is pointed at the server.
func (s *clientSite) user(program string, args ...string) *exec.Cmd {
	cmd := s.tool(program, args...)
	cmd.Env = append(cmd.Env, "TIDEMARK_URL="+s.url, "PYTHONPATH="+s.path("client/python"))
	return cmd
}

func (s *clientSite) output(cmd *exec.Cmd) string {
	s.t.Helper()
	return launch(s.t, cmd).exits(0).stdout.String()
}

// stored returns a story's events.
func (s *clientSite) stored(c *client.Client, chronicle, story string) (payloads []string, times []int64) {
	s.t.Helper()
	replay := c.Replay(s.t.Context(), client.Query{Chronicle: chronicle, Stories: []string{story}})
	for e := range replay.All() {
		payloads, times = append(payloads, string(e.Data)), append(times, e.Time.UnixNano())
	}
	check(s.t, replay.Err())
	return payloads, times
}

// manualPage returns one of the manual's guides.
func manualPage(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("../../docs/guides", name))
	check(t, err)
	return string(text)
}

// fencedIn returns a page's blocks of one language, as one text.
func fencedIn(page, language string) (code string) {
	for _, rest := range strings.Split(page, "```"+language+"\n")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		code += block
	}
	return code
}

// shownIn returns the command in a page that begins so.
func shownIn(t *testing.T, page, start string) string {
	_, rest, found := strings.Cut(page, "\n    "+start)
	if !found {
		t.Fatalf("the manual has no command that begins with %q", start)
	}
	rest, _, _ = strings.Cut(rest, "\n")
	return start + rest
}

// eachWholeLog runs a test on a generated log, and on loghub's.
func eachWholeLog(t *testing.T, s *clientSite, test func(s *clientSite, name, path string, lines []string)) {
	s.write("generated.log", numberedLines(0, 2000)+strings.Repeat("equal lines, \"é\" and \xff\r\n", 100))
	for _, name := range []string{"generated", "BGL"} {
		t.Run(name, func(t *testing.T) {
			path := s.path("generated.log")
			if name != "generated" {
				path = filepath.Join(testtools.Data(t, "loghub"), name+"_2k.log")
			}
			text, err := os.ReadFile(path)
			check(t, err)
			test(s.within(t), name, path, strings.Split(strings.TrimSuffix(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n"), "\n"))
		})
	}
}

// within returns the same site for a subtest.
func (s *clientSite) within(t *testing.T) *clientSite {
	site, box := *s, *s.sandbox
	box.t, site.sandbox = t, &box
	return &site
}

// writerTrial is one test of a client's writer.
type writerTrial struct {
	*clientSite
	driver []string
	client *client.Client
	// What the next driver is started with. Its story is the test's name.
	chronicle, story          string
	bufferBytes               int
	maxAge, timeout, retryFor time.Duration
	env                       []string

	commands io.Writer
	answers  *bufio.Reader
}

// open starts a driver, and returns its answer.
func (w *writerTrial) open() string {
	w.t.Helper()
	args := append(slices.Clone(w.driver[1:]), w.chronicle, w.story, fmt.Sprint(w.bufferBytes))
	for _, d := range []time.Duration{w.maxAge, w.timeout, w.retryFor} {
		args = append(args, fmt.Sprint(d.Milliseconds()))
	}
	cmd := w.user(w.driver[0], args...)
	cmd.Env = append(cmd.Env, w.env...)
	stdin, err := cmd.StdinPipe()
	check(w.t, err)
	stdout, theirs, err := os.Pipe()
	check(w.t, err)
	cmd.Stdout = theirs
	driver := launch(w.t, cmd)
	check(w.t, theirs.Close())
	w.t.Cleanup(func() {
		defer stdout.Close()
		_ = stdin.Close()
		if w.t.Failed() {
			driver.kill()
		} else {
			driver.exits(0)
		}
		if said := driver.stderr.String(); said != "" {
			w.t.Errorf("the driver said: %s", said)
		}
	})
	w.commands, w.answers = stdin, bufio.NewReader(stdout)
	return w.answer()
}

func (w *writerTrial) answer() string {
	w.t.Helper()
	line, err := w.answers.ReadString('\n')
	check(w.t, err)
	return strings.TrimSuffix(line, "\n")
}

func (w *writerTrial) do(command string, number int64, data string) string {
	w.t.Helper()
	feed(w.t, w.commands, fmt.Sprintf("%s %d %x\n", command, number, data))
	return w.answer()
}

func (w *writerTrial) ok(answer string) {
	w.t.Helper()
	if answer != "ok" {
		w.t.Fatalf("the driver answered %q", answer)
	}
}

func (w *writerTrial) log(payloads ...string) {
	w.t.Helper()
	for _, payload := range payloads {
		w.ok(w.do("log", 1, payload))
	}
}

func (w *writerTrial) flush() string { w.t.Helper(); return w.do("flush", 0, "") }
func (w *writerTrial) close() string { w.t.Helper(); return w.do("close", 0, "") }

// holds checks the story's payloads, and returns their times.
func (w *writerTrial) holds(want ...string) []int64 {
	w.t.Helper()
	got, times := w.stored(w.client, w.chronicle, w.story)
	if !slices.Equal(got, want) {
		w.t.Fatalf("the story has %d events, want %d:\n%.30q\n%.30q", len(got), len(want), got[:min(len(got), 20)], want[:min(len(want), 20)])
	}
	return times
}

// relay puts a handler between the next driver and the gateway. It gets the number of each request that has events.
func (w *writerTrial) relay(handle func(number int64, out http.ResponseWriter, r *http.Request, gateway http.Handler)) {
	target, err := url.Parse(w.url)
	check(w.t, err)
	gateway := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:    &http.Transport{DisableKeepAlives: true},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	var count atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.ContentLength == 0 {
			gateway.ServeHTTP(out, r)
		} else {
			handle(count.Add(1), out, r, gateway)
		}
	}))
	w.t.Cleanup(server.Close)
	w.env = append(w.env, "TIDEMARK_URL="+server.URL, "TIDEMARK_INSECURE=1") // without which no client goes through a proxy
}

// testWriter runs the trials on a driver, in turn. Parallel ones would queue behind
// all other tests, for longer than the hangLimit that their server lives.
func testWriter(t *testing.T, s *clientSite, driver []string, except ...string) {
	c := s.connect()
	for name, trial := range map[string]func(*writerTrial){
		"AnyBytesAndTimes": anyBytesAndTimes, "AnyNames": anyNames, "LostAnswers": lostAnswers, "KilledServer": killedServer,
		"Outage": writerOutage, "Refusal": writerRefusal, "Age": sendsByAge, "Fork": writerForks, "Settings": wrongSettings,
		"Strangers": strangeAnswers, "TooOld": tooOld, "RateLimit": overTheRate, "Destroyed": destroyedMeanwhile,
		"Impostors": impostors, "PortTaken": portTaken, "AnyToken": anyToken, "OtherUser": otherUsersListener,
	} {
		if slices.Contains(except, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			trial(&writerTrial{
				clientSite: s.within(t), driver: driver, client: c, chronicle: "trials", story: name,
				bufferBytes: 8 << 10, maxAge: time.Hour, timeout: hangLimit, retryFor: hangLimit,
			})
		})
	}
}

func anyBytesAndTimes(w *writerTrial) {
	w.ok(w.open())
	w.ok(w.do("at", 1710512430_000000001, "dated"))
	w.ok(w.do("at", 1710512430_000000001, "dated"))
	w.ok(w.do("at", 0, "earliest"))
	wantText(w.t, w.do("at", -1, "x"), "invalid: ", "1970")
	payloads, random := []string{"", "\n", "\r\n", "\ufeff", "\x00", `"\`, " "}, rand.NewChaCha8([32]byte{})
	for size := range 100 {
		payload := make([]byte, size*size)
		_, _ = random.Read(payload)
		payloads = append(payloads, string(payload))
	}
	start := time.Now().UnixNano()
	w.log(payloads...)
	wantText(w.t, w.do("log", client.MaxEventBytes+1, "x"), "invalid: ", "16 MiB")
	w.ok(w.do("log", client.MaxEventBytes, "\xff"))
	w.log("last")
	w.ok(w.close())
	times := w.holds(slices.Concat([]string{"earliest", "dated", "dated"}, payloads, []string{strings.Repeat("\xff", client.MaxEventBytes), "last"})...)
	if times[0] != 0 || times[1] != 1710512430_000000001 || times[3] < start || times[len(times)-1] == times[3] {
		w.t.Errorf("the times are %d, and logging began at %d", times, start)
	}
}

func anyNames(w *writerTrial) {
	for _, name := range []string{"..", "a/b %2F?#&+é\r\nHost: x", strings.Repeat("é", 127)} {
		w.chronicle, w.story = name, name
		w.ok(w.open())
		w.log("x")
		w.ok(w.close())
		w.holds("x")
	}
	for _, w.story = range []string{"", strings.Repeat("x", 256)} {
		wantText(w.t, w.open(), "name")
	}
}

// sameTime logs equal events at one time, which only their line numbers tell apart. The
// drivers begin a new load after 500 lines.
func (w *writerTrial) sameTime(count int) []string {
	for range count {
		w.ok(w.do("at", 1, "equal"))
	}
	return slices.Repeat([]string{"equal"}, count)
}

// destroyedMeanwhile gives the answer to a batch that was on its way when its story was destroyed.
func destroyedMeanwhile(w *writerTrial) {
	w.relay(func(number int64, out http.ResponseWriter, r *http.Request, gateway http.Handler) {
		if number == 1 {
			http.Error(out, `{"error":"it was destroyed","code":-3,"events":0}`, http.StatusNotFound)
		} else {
			gateway.ServeHTTP(out, r)
		}
	})
	w.ok(w.open())
	w.log("kept")
	w.ok(w.close())
	w.holds("kept")
}

func lostAnswers(w *writerTrial) {
	w.timeout = time.Second
	var requests atomic.Int64
	w.relay(func(number int64, out http.ResponseWriter, r *http.Request, gateway http.Handler) {
		requests.Store(number)
		if number%2 == 0 {
			gateway.ServeHTTP(out, r)
			return
		}
		gateway.ServeHTTP(httptest.NewRecorder(), r)
		switch number {
		case 1: // silence
			<-r.Context().Done()
		case 3:
			http.Error(out, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
			return
		case 5: // half an answer
			out.Header().Set("Content-Length", "15")
			_, _ = io.WriteString(out, `{"events":1`)
			_ = http.NewResponseController(out).Flush()
		case 7: // half a head
			conn, _, _ := http.NewResponseController(out).Hijack()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n")
			_ = conn.Close()
		}
		panic(http.ErrAbortHandler)
	})
	eventually(w.t, "a writer", func() bool { return w.open() == "ok" }) // a second is short on a busy machine
	want := append(w.sameTime(700), strings.Fields(numberedLines(0, 100))...)
	w.log(want[700:]...)
	w.ok(w.close())
	w.holds(want...)
	if requests.Load() < 8 {
		w.t.Errorf("there were only %d requests", requests.Load())
	}
}

// stalledBody is a request's body that breaks off once it is told to.
type stalledBody chan struct{}

func (b stalledBody) Read([]byte) (int, error) {
	<-b
	return 0, io.ErrUnexpectedEOF
}

// killedServer kills a server that has stored half of a batch.
func killedServer(w *writerTrial) {
	site := newClientSite(w.t)
	w.clientSite, w.bufferBytes = site, 1<<20
	killed := make(stalledBody)
	defer close(killed)
	w.relay(func(number int64, out http.ResponseWriter, r *http.Request, gateway http.Handler) {
		if number == 1 {
			body, _ := io.ReadAll(r.Body)
			r.Body, r.ContentLength = io.NopCloser(io.MultiReader(bytes.NewReader(body[:len(body)/2]), killed)), -1
		}
		gateway.ServeHTTP(out, r)
	})
	want := strings.Split(numberedLines(0, 400), "\n")
	w.ok(w.open())
	w.log(want...)
	feed(w.t, w.commands, "flush 0 \n")
	before := site.connect()
	eventually(w.t, "part of the batch", func() bool {
		got, _ := site.stored(before, w.chronicle, w.story)
		return len(got) > 100
	})
	site.daemon.kill()
	killed <- struct{}{}
	site.restart(site.daemon)
	w.ok(w.answer())
	w.log("after")
	w.ok(w.close())
	w.client = site.connect()
	w.holds(append(want, "after")...)
}

// writerOutage fills a buffer that cannot be sent.
func writerOutage(w *writerTrial) {
	var over atomic.Bool
	w.retryFor = 200 * time.Millisecond
	w.relay(func(_ int64, out http.ResponseWriter, r *http.Request, gateway http.Handler) {
		if over.Load() {
			gateway.ServeHTTP(out, r)
		} else {
			http.Error(out, `{"error":"the WAL is full","code":-201}`, http.StatusTooManyRequests)
		}
	})
	w.ok(w.open())
	payload := strings.Repeat("x", w.bufferBytes/3) // Two fit, in base64 too.
	want := []string{payload, payload}
	w.log(want...)
	unsent := fmt.Sprintf("the last %d events are not known to be durable", len(want))
	wantText(w.t, w.do("log", 1, payload), "unavailable: ", unsent)
	eventually(w.t, "the server's reason", func() bool { return strings.Contains(w.flush(), "the WAL is full ("+unsent) })
	w.holds()
	over.Store(true)
	eventually(w.t, "a flush", func() bool { return w.flush() == "ok" })
	w.ok(w.close())
	w.holds(want...)
}

func writerRefusal(w *writerTrial) {
	w.ok(w.open())
	w.log("good")
	w.ok(w.flush())
	w.ok(w.do("at", time.Now().Add(time.Hour).UnixNano(), "early"))
	for _, answer := range []string{w.flush(), w.do("log", 1, "x"), w.close()} {
		wantText(w.t, answer, "refused: ", "max_future_secs", "keeper's clock (the last 1 events")
	}
	w.holds("good")
}

// tooOld has old events in several batches, each with good ones before and after them.
func tooOld(w *writerTrial) {
	w.run("create", w.chronicle, w.story, "--retain", "90d")
	w.ok(w.open())
	want := strings.Split(strings.TrimSpace(numberedLines(0, 200)), "\n")
	for i, line := range want {
		w.log(line)
		if i%50 == 0 {
			w.ok(w.do("at", 1, "old"))
		}
	}
	wantText(w.t, w.flush(), "expired: ", "retention", "another story", "refused as too old: 4;")
	w.holds(want...)
	w.log("later")
	w.ok(w.flush())
	w.ok(w.do("at", 1, "old"))
	wantText(w.t, w.close(), "expired: ", "refused as too old: 1;")
	w.holds(append(want, "later")...)
}

func overTheRate(w *writerTrial) {
	w.chronicle, w.timeout, w.retryFor = "limited", time.Second, 2*time.Second
	w.run("create", w.chronicle)
	w.run("limit", w.chronicle, "--story-rate", "1B/s")
	w.ok(w.open())
	long := strings.Repeat("x", 1000)
	w.log(long)
	eventually(w.t, "the first flush", func() bool { return w.flush() == "ok" })
	w.log("second")
	eventually(w.t, "the limit's own error", func() bool { return strings.HasPrefix(w.flush(), "limited: ") })
	wantText(w.t, w.flush(), "tidemark limit", "the last 1 events")
	w.run("limit", w.chronicle, "--story-rate", "none")
	eventually(w.t, "a flush", func() bool { return w.flush() == "ok" })

	// A request takes longer than the timeout at this rate, and each try counts against the rate again.
	w.run("limit", w.chronicle, "--story-rate", "500B/s")
	for _, payload := range []string{long + long, long + long + "y"} {
		w.log(payload)
		eventually(w.t, "a slow flush", func() bool { return w.flush() == "ok" })
	}
	w.ok(w.close())
	w.holds(long, "second", long+long, long+long+"y")
}

func sendsByAge(w *writerTrial) {
	w.bufferBytes, w.maxAge = 1<<30, 10*time.Millisecond
	w.ok(w.open())
	w.log("x")
	eventually(w.t, "an event that nobody flushes", func() bool {
		got, _ := w.stored(w.client, w.chronicle, w.story)
		return len(got) > 0
	})
	w.ok(w.close())
}

// writerForks has a child log what its parent then does, which under one key would be one event.
func writerForks(w *writerTrial) {
	w.ok(w.open())
	w.ok(w.do("at", 1, "buffered"))
	w.ok(w.do("fork", 2, "equal"))
	w.holds("equal")
	w.ok(w.flush())
	w.ok(w.do("fork", 2, "equal"))
	w.ok(w.do("at", 2, "equal"))
	w.ok(w.close())
	w.holds("buffered", "equal", "equal", "equal")
}

func wrongSettings(w *writerTrial) {
	token := strings.TrimSpace(w.run("token", "create", "--rights", "write"))
	check(w.t, os.MkdirAll(w.path("elsewhere/tidemark"), 0o700))
	w.write("elsewhere/tidemark/token", token+"\r\n")
	// To Linux 0.0.0.0 is this host, so a client that has no guard still reaches only our server.
	beyond := "TIDEMARK_URL=" + strings.Replace(w.url, "127.0.0.1", "0.0.0.0", 1)
	for env, want := range map[string][2]string{
		"TIDEMARK_TOKEN= " + token + "\n":                    {"ok"},
		"XDG_CONFIG_HOME=" + w.path("elsewhere"):             {"ok"},
		"XDG_CONFIG_HOME=":                                   {"ok"},
		"TIDEMARK_URL=" + w.url + "/|http_proxy=" + noServer: {"ok"},
		beyond + "|TIDEMARK_INSECURE=1":                      {"ok"},
		beyond + "|TIDEMARK_INSECURE=0":                      {"refused: ", "not loopback"},
		beyond:                                               {"refused: ", "not loopback"},
		"TIDEMARK_INSECURE=yes":                              {"invalid: ", "1 or 0"},
		"TIDEMARK_TOKEN=wrong":                               {"refused: ", "token"},
		"XDG_CONFIG_HOME=" + w.path("absent"):                {"refused: ", "token"},
		"TIDEMARK_TOKEN=a\r\nHost: b":                        {"invalid: ", "line break"},
		"TIDEMARK_URL=" + w.url[len("http://"):]:             {"invalid: ", "http://HOST:7601"},
		"TIDEMARK_URL=" + w.url + "x":                        {"invalid: ", "http://HOST:7601"},
		"TIDEMARK_URL=http://" + noServer:                    {"unavailable: ", "no answer from http://" + noServer},
		"TIDEMARK_URL=http://" + w.server:                    {"unavailable: ", "--http"},
	} {
		w.env = strings.Split(env, "|")
		answer := w.open()
		if !strings.HasPrefix(answer, want[0]) || !strings.Contains(answer, want[1]) {
			w.t.Errorf("with %q the answer is %q, want %q", env, answer, want)
		} else if answer == "ok" {
			w.ok(w.close())
		}
	}
}

// strangeAnswers are none that may pass for an acknowledgement. They come before a large body has been read.
func strangeAnswers(w *writerTrial) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { w.t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	for _, answer := range []struct {
		status     int
		body, want string
	}{
		{http.StatusOK, "welcome", ""},
		{http.StatusOK, `{"events":0}`, "did not acknowledge"},
		{http.StatusTemporaryRedirect, "", "307"},
		{http.StatusForbidden, `{"error":"no \"write\" on \u003call\u003e","code":-9}`, `no "write" on <all>`},
		{http.StatusInternalServerError, strings.Repeat("long ", 5000), "500"},
	} {
		w.relay(func(_ int64, out http.ResponseWriter, _ *http.Request, _ http.Handler) {
			out.Header().Set("Location", elsewhere.URL)
			http.Error(out, answer.body, answer.status)
		})
		w.ok(w.open())
		w.ok(w.do("log", 4<<20, "x"))
		wantText(w.t, w.close(), "refused: ", cmp.Or(answer.want, answer.body))
	}
}
