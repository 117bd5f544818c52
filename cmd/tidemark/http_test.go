package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

const eventsPath = "/v1/chronicles/c/stories/s/events"

// site is a gateway's port, as curl reaches it.
type site struct {
	*sandbox
	url, token string
	flags      []string
}

func (s *sandbox) siteOf(d *running, flags ...string) site {
	s.t.Helper()
	token, err := os.ReadFile(d.fact(`token in ([^)]+)`))
	check(s.t, err)
	scheme := "http://"
	if d.fact(`(TLS),`) != "" {
		scheme = "https://"
	}
	return site{s, scheme + d.http, strings.TrimSpace(string(token)), flags}
}

// serveSite starts a server, or starts it again.
func (s *sandbox) serveSite(args ...string) (*running, site) {
	s.t.Helper()
	server := &running{child: s.serve(args...)}
	server.http = server.fact(`HTTP on ([^,]+)`)
	return server, s.siteOf(server)
}

func (w site) curlCommand(path string, args ...string) *exec.Cmd {
	w.t.Helper()
	fixed := []string{"-q", "-sS", "--fail-with-body", "--noproxy", "*", "--oauth2-bearer", w.token, w.url + path}
	return w.tool("curl", append(append(fixed, w.flags...), args...)...)
}

func (w site) curl(path string, args ...string) string {
	w.t.Helper()
	return launch(w.t, w.curlCommand(path, args...)).exits(0).stdout.String()
}

// fails waits for an exit status other than 0.
func (c *child) fails() *child {
	c.t.Helper()
	<-c.ended
	if c.cmd.ProcessState.ExitCode() <= 0 {
		c.t.Fatalf("%q: %v, want a failure", c.cmd.Args, c.cmd.ProcessState)
	}
	return c
}

func TestCurlSendsALog(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	_, w := s.serveSite()
	text := "a=b&c=%20+d\n" + numberedLines(0, 30_000)
	s.write("made.log", text)
	sameLines(t, "the answer", w.curl(eventsPath, "--data-binary", "@made.log"), `{"events":30001}`+"\n")
	sameLines(t, "the replay", w.curl(eventsPath+"?format=raw"), text)
	s.wantLines("s", text)

	doc, err := openapi3.NewLoader().LoadFromData([]byte(w.curl("/v1/openapi.yaml")))
	check(t, err)
	check(t, doc.Components.Schemas["Status"].Value.VisitJSON(decodeLines[any](t, w.curl("/v1/status"))[0]))

	t.Run("loghub", func(t *testing.T) {
		w.sandbox = new(*s)
		w.t = t
		dir := testtools.Data(t, "loghub")
		for _, l := range realLogs {
			path, route := filepath.Join(dir, l.name+"_2k.log"), "/v1/chronicles/logs/stories/"+l.name+"/events"
			args := []string{"--data-binary", "@" + path}
			for i := 0; i < len(l.flags); i += 2 {
				args = append(args, "--url-query", l.flags[i][2:]+"="+l.flags[i+1])
			}
			sameLines(t, l.name, w.curl(route, args...), `{"events":2000}`+"\n")
			sameLines(t, l.name, w.curl(route+"?format=raw"), l.judge(t, path, "", "cat"))
		}
	})
}

func TestHTTPAppendKilledAndRetriedStoresEachLineOnce(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server, w := s.serveSite()
	// Equal lines are separate events, and so cannot hide a line that is stored twice.
	first, second := numberedLines(0, 20_000)+"same\nsame\nmark\n", numberedLines(20_000, 40_000)
	upload := []string{"-X", "POST", "-H", "Idempotency-Key: march"}
	cmd := w.curlCommand(eventsPath, append(upload, "-T", "-")...)
	stdin, err := cmd.StdinPipe()
	check(t, err)
	curl := launch(t, cmd)
	feed(t, stdin, first+second[:len(second)/2+7])
	eventually(t, "the first lines", func() bool {
		replay := s.start("replay", "c", "s", "--grep", "^mark$")
		<-replay.ended
		return replay.stdout.String() != ""
	})
	server.kill()
	check(t, stdin.Close())
	curl.fails()

	_, w = s.serveSite()
	if kept := s.run("replay", "c", "s", "-o", "raw"); len(kept) < len(first) || len(kept) >= len(first+second) {
		t.Fatalf("the kill left %d bytes, which is not the middle", len(kept))
	}
	s.write("whole.log", first+second)
	sameLines(t, "the answer", w.curl(eventsPath, append(upload, "-T", "whole.log")...), `{"events":40003}`+"\n")
	s.wantLines("s", first+second)
}

func TestReplayCutShortFailsInCurl(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run("cluster", "certs", "tls")
	server, secure := s.serveSite("--tls", "tls")
	secure.flags = []string{"--cacert", "tls/ca.pem"}
	gateway := s.daemon("gateway", "--join", s.server, "--tls", "tls")
	apart := s.siteOf(gateway, secure.flags...)
	// Four times this is more than any socket and window hold.
	s.write("input", strings.Repeat(strings.Repeat("\x01", 1<<16)+"\n", 200))
	apart.curl(eventsPath, "--data-binary", "@input")

	var readers []*child
	var outputs []*os.File
	for _, w := range []site{secure, apart} {
		refused := launch(t, w.curlCommand(eventsPath, "--http1.0", "--no-alpn")).fails()
		if !strings.Contains(refused.stdout.String(), "use HTTP/1.1") {
			t.Errorf("HTTP/1.0 got %.100q and %q", &refused.stdout, &refused.stderr)
		}
		for _, version := range []string{"1.1", "2"} {
			sameLines(t, "the version", w.curl("/healthz", "--http"+version, "-w", "%{http_version}"), "ok\n"+version)
			output, input, err := os.Pipe()
			check(t, err)
			defer output.Close()
			cmd := w.curlCommand(eventsPath+"?state=1", "--http"+version)
			cmd.Stdout = input
			readers, outputs = append(readers, launch(t, cmd)), append(outputs, output)
			check(t, input.Close())
			_, err = output.Read(make([]byte, 1))
			check(t, err)
		}
	}
	server.kill()
	gateway.kill()
	for i, reader := range readers {
		_, err := io.Copy(io.Discard, outputs[i])
		check(t, err)
		t.Log(strings.TrimSpace(reader.fails().stderr.String()))
	}
}

func TestGatewayCommand(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.server = s.lastingAddr()
	gateway := &running{child: s.start("gateway", "--join", s.server, "--listen", anyPort)}
	gateway.awaits(&gateway.stderr, "waiting for a visor")
	server := s.serve()
	gateway.http = gateway.address()
	w := s.siteOf(gateway)
	w.curl(eventsPath, "--data-binary", "one")
	w.curl("/readyz")
	for rights, status := range map[string]int{"read": 0, "write": 22} {
		scraper := w
		scraper.token = strings.TrimSpace(s.run("token", "create", "--rights", rights))
		launch(t, scraper.curlCommand("/metrics")).exits(status)
	}

	var followers []*child
	for _, version := range []string{"--http1.1", "--http2-prior-knowledge"} {
		follower := launch(t, w.curlCommand(eventsPath+"?follow=1", "-N", version))
		follower.awaits(&follower.stdout, "one\n")
		followers = append(followers, follower)
	}
	server.kill()
	launch(t, w.curlCommand("/readyz")).exits(22, "503")
	launch(t, w.curlCommand(eventsPath+"?retry-for=1s", "--data-binary", "unsure", "-H", "Idempotency-Key: k")).exits(22, "504")
	s.serve()
	w.curl(eventsPath, "--data-binary", "two")
	for _, follower := range followers {
		follower.awaits(&follower.stdout, "two\n")
	}
	gateway.signal(syscall.SIGTERM).exits(exitDone)
	for _, follower := range followers {
		follower.fails()
	}
}

func TestInsecureServerAnswersOnlyToItsNames(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := &running{child: s.serve("--insecure", "--http-host", "logs.example")}
	w := site{sandbox: s, url: "http://" + server.fact(`HTTP on ([^,]+)`), token: "unused"}
	w.curl(eventsPath, "--data-binary", "a", "-H", "Host: logs.example")
	launch(t, w.curlCommand(eventsPath, "-H", "Host: evil.example")).exits(22, "403")
	w.curl("/metrics", "-H", "Host: an-alias.example")
}

func TestPrometheusScrapes(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server, w := s.serveSite()
	w.curl(eventsPath, "--data-binary", "a\nb\nc\n")
	s.write("scraper.token", s.run("token", "create", "--rights", "read"))
	s.write("prometheus.yml", fmt.Sprintf(`scrape_configs:
  - {job_name: tidemark, scrape_interval: 1s, authorization: {credentials_file: scraper.token}, static_configs: [{targets: [%q]}]}
`, server.http))
	prometheus := launch(t, w.tool("prometheus", "--config.file", "prometheus.yml", "--storage.tsdb.path", "tsdb", "--web.listen-address", anyPort))
	prometheus.awaits(&prometheus.stderr, "ready to receive web requests")
	prometheus.awaits(&prometheus.stderr, "TLS is disabled")
	api := site{sandbox: s, token: "unused"}
	api.url = "http://" + regexp.MustCompile(`Listening on" .*address=(\S+)`).FindStringSubmatch(prometheus.stderr.String())[1]
	const query = "query=up * tidemark_gateway_appended_events_total * on(instance) tidemark_keeper_appended_events_total"
	var answer struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	eventually(t, "a scrape", func() bool {
		time.Sleep(250 * time.Millisecond) // each look is a process
		check(t, json.Unmarshal([]byte(api.curl("/api/v1/query", "--data-urlencode", query)), &answer))
		return len(answer.Data.Result) > 0
	})
	if got := answer.Data.Result[0].Value[1]; got != "9" {
		t.Errorf("three events times three are %v", got)
	}
}

func TestGrepFindsAnIncidentAcrossHosts(t *testing.T) {
	t.Parallel()
	const hosts, linesEach = 2000, 50
	s := newSandbox(t)
	_, w := s.serveSite(noVisibilityDelay...)
	c, began := s.connect(), time.Date(2024, 3, 1, 10, 0, 0, 0, time.UTC)
	var incident strings.Builder
	var writers errgroup.Group
	writers.SetLimit(64)
	for host := hosts - 1; host >= 0; host-- { // it spreads from the last to the first
		name, struck := fmt.Sprintf("node%04d", host), host%97 == 0
		at := began.Add(time.Duration(hosts-host) * time.Millisecond)
		if struck {
			fmt.Fprintf(&incident, "%s %s kernel: Out of memory: Killed process %d\n", at.Format("2006-01-02T15:04:05.000000000Z"), name, host)
		}
		writers.Go(func() error {
			story, err := c.Acquire(t.Context(), "hosts", name)
			for i := 0; i < linesEach && err == nil; i++ {
				text := "slurmd: memory in use by job " + strconv.Itoa(i)
				if struck && i == linesEach/2 {
					text = "kernel: Out of memory: Killed process " + strconv.Itoa(host)
				}
				_, err = story.AppendAtAsync(t.Context(), at.Add(time.Duration(i-linesEach/2)*time.Second), []byte(text))
			}
			if err != nil {
				return err
			}
			return story.Sync(t.Context())
		})
	}
	check(t, writers.Wait())
	const pattern = "(?i)out of memory"
	searched := time.Now()
	found := s.run("replay", "hosts", "--grep", pattern)
	t.Logf("replay --grep searched %d events of %d stories in %v", hosts*linesEach, hosts, time.Since(searched))
	sameLines(t, "the command", found, incident.String())
	sameLines(t, "the route", w.curl("/v1/chronicles/hosts/events", "--url-query", "grep="+pattern), incident.String())
}

func TestHTTPManual(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	_, w := s.serveSite()
	testtools.Program(t, "curl")
	script := "export no_proxy='*'\n" + strings.ReplaceAll(fencedIn(manualPage(t, "http.md"), "sh"), "http://"+defaultHTTP, w.url)
	got := launch(t, w.tool("sh", "-ec", script)).exits(0).stdout.String()
	sameLines(t, "the output", regexp.MustCompile(`(?m)^\S+Z |"client":"\d+",`).ReplaceAllString(got, ""), `{"events":1}
fan 3 stopped
{"events":1}
Mar  1 10:00:00 node12 kernel: Out of memory
{"time":"2024-03-01T10:00:00.000000000Z","story":"node12","index":1,"data":"Mar  1 10:00:00 node12 kernel: Out of memory"}
{"state":"complete","reasons":[]}
`)
}

func TestDestroyExplainsAGatewaysHold(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	_, w := s.serveSite()
	upload := w.curlCommand(eventsPath, "-X", "POST", "-T", "-")
	body, err := upload.StdinPipe()
	check(t, err)
	launch(t, upload)
	feed(t, body, "a line\n") // and no end, so that the hold outlasts a slow machine
	s.awaitEvent("c", "s", "a line")
	s.start("destroy", "c", "--yes").exits(exitFailed, "for 10 s after an append by HTTP", "--force")
}
