package main

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
	"github.com/tidemark-log/tidemark/runtime/certs"
)

// withLogs runs a test on a generated log, and on a real one where that is to be had.
func withLogs(t *testing.T, test func(t *testing.T, lines []string)) {
	t.Parallel()
	t.Run("generated", func(t *testing.T) {
		t.Parallel()
		var lines []string
		for i := range 500 {
			lines = append(lines, fmt.Sprintf("Jun 14 15:%02d:00 node7 fans[%d]: \"Lüfter\" <%d> at 100%% ", i/10, 500-i, i%7))
		}
		test(t, lines)
	})
	t.Run("loghub", func(t *testing.T) {
		t.Parallel()
		text, err := os.ReadFile(filepath.Join(testtools.Data(t, "loghub"), "Linux_2k.log"))
		check(t, err)
		test(t, strings.Split(strings.TrimRight(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n"), "\n"))
	})
}

// fact returns an address in a daemon's ready line, such as that of "syslog TCP".
func (c *child) fact(what string) string {
	c.t.Helper()
	c.address()
	match := regexp.MustCompile(what + ` on ([^\s,)]+)`).FindStringSubmatch(c.stdout.String())
	if match == nil {
		c.t.Fatalf("%q does not name %s", &c.stdout, what)
	}
	return match[1]
}

// startTool starts an outside program in the sandbox.
func (s *sandbox) startTool(program string, args ...string) *child {
	return launch(s.t, s.tool(program, args...))
}

// manualBlock returns the code block of a page that has a phrase, after the replacements.
func manualBlock(t *testing.T, page, phrase string, replacements ...string) string {
	for _, block := range regexp.MustCompile("(?s)```\\w*\n(.*?)```").FindAllStringSubmatch(manualPage(t, page), -1) {
		if strings.Contains(block[1], phrase) {
			return strings.NewReplacer(replacements...).Replace(block[1])
		}
	}
	t.Fatalf("%s has no block with %q", page, phrase)
	return ""
}

// syslogSite is a server with every syslog port, whose stories are named by the tag.
type syslogSite struct {
	*sandbox
	flags  []string
	daemon *child
	client *client.Client
}

func newSyslogSite(t *testing.T, flags ...string) *syslogSite {
	s := &syslogSite{sandbox: newSandbox(t), flags: flags}
	s.run("cluster", "certs", "tls")
	testtools.Program(t, "openssl")
	s.startTool("sh", "-ec", manualBlock(t, "syslog.md", "openssl req")).exits(0)
	s.write("tidemark.yaml", manualBlock(t, "syslog.md", "client_ca",
		"0.0.0.0:5514", anyPort, "0.0.0.0:6514", anyPort, "10.1.0.0/16", "127.0.0.0/8", "Europe/Paris", "local"))
	s.serveSyslog()
	token, err := os.ReadFile(s.path(".config/tidemark/token"))
	check(t, err)
	s.client, err = client.Connect(t.Context(), client.Options{Servers: []string{s.server}, Token: strings.TrimSpace(string(token)), CA: s.path("tls/ca.pem")})
	check(t, err)
	t.Cleanup(func() { _ = s.client.Close() })
	return s
}

func (s *syslogSite) serveSyslog() {
	s.daemon = s.serve(append([]string{"--tls", "tls", "--config", "tidemark.yaml", "--set", "syslog.story={app}"}, s.flags...)...)
}

func (s *syslogSite) port(transport string) string {
	return portIn(s.daemon.fact("syslog " + transport))
}

func portIn(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// awaitLines waits for a story to have an event for each line, which is that line
// behind a header, at a time that the sender has just stamped.
func (s *syslogSite) awaitLines(story, header string, lines []string) {
	s.t.Helper()
	var events []client.Event
	eventually(s.t, story, func() bool {
		events = slices.Collect(s.client.Replay(s.t.Context(), client.Query{Chronicle: "syslog", Stories: []string{story}}).All())
		return len(events) >= len(lines)
	})
	var got strings.Builder
	prefix := regexp.MustCompile("^" + header)
	for _, e := range events {
		if !prefix.Match(e.Data) || time.Since(e.Time).Abs() > hangLimit {
			s.t.Fatalf("%s has %q at %v", story, e.Data, e.Time)
		}
		fmt.Fprintf(&got, "%s\n", e.Data[len(prefix.Find(e.Data)):])
	}
	sameLines(s.t, story, got.String(), strings.Join(lines, "\n")+"\n")
}

// inBursts sends no more at a time than the smallest usual socket buffer holds, since UDP may drop the rest.
func (s *syslogSite) inBursts(story, header string, lines []string, send func(text string)) {
	sent := 0
	for burst := range slices.Chunk(lines, 125) {
		send(strings.Join(burst, "\n") + "\n")
		sent += len(burst)
		s.awaitLines(story, header, lines[:sent])
	}
}

const (
	header3164 = `<\d+>\w{3} [ \d]\d [\d:]{8} \S+ \w+: ?`
	header5424 = `<\d+>1 \S+ \S+ \w+ - - (-|\[.*?\]) `
)

func TestLoggerSendsALog(t *testing.T) {
	withLogs(t, func(t *testing.T, lines []string) {
		s := newSyslogSite(t)
		logger := func(transport, tag string, flags ...string) func(string) {
			return func(text string) {
				s.write("input", text)
				s.startTool("logger", append(flags, "--server", "127.0.0.1", "--port", s.port(transport), "--tag", tag, "--file", "input")...).exits(0)
			}
		}
		text := strings.Join(lines, "\n") + "\n"
		logger("TCP", "lf", "--tcp", "--rfc3164")(text)
		logger("TCP", "counted", "--tcp", "--rfc5424", "--octet-count")(text)
		s.awaitLines("lf", header3164, lines)
		s.awaitLines("counted", header5424, lines)
		s.inBursts("udp", header5424, lines, logger("UDP", "udp", "--udp", "--rfc5424"))
	})
}

// rsyslog starts one that forwards the lines of a file by the given actions.
func (s *syslogSite) rsyslog(tag, actions string) (input *os.File) {
	input, err := os.Create(s.path(tag + ".log"))
	check(s.t, err)
	s.t.Cleanup(func() { _ = input.Close() })
	s.write(tag+".conf", fmt.Sprintf("global(workDirectory=%q processInternalMessages=\"on\")\nmodule(load=\"imfile\")\ninput(type=\"imfile\" file=%q tag=\"%s:\")\n%s",
		s.dir, input.Name(), tag, actions))
	daemon := s.startTool("rsyslogd", "-n", "-f", s.path(tag+".conf"), "-i", s.path(tag+".pid"))
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Logf("rsyslogd for %s says:\n%s", tag, &daemon.stderr)
		}
	})
	return input
}

func TestRsyslogSendsALog(t *testing.T) {
	withLogs(t, func(t *testing.T, lines []string) {
		s := newSyslogSite(t)
		local := []string{"node1", "localhost", `"5514"`, `"` + s.port("TCP") + `"`, `"6514"`, `"` + s.port("TLS") + `"`, "/etc/rsyslog.d", s.dir}
		plain := func(transport string) string {
			return fmt.Sprintf(`action(type="omfwd" target="127.0.0.1" port=%q protocol=%q)`, s.port(transport), strings.ToLower(transport))
		}
		text := strings.Join(lines, "\n") + "\n"
		feed(t, s.rsyslog("lf", plain("TCP")), text)
		feed(t, s.rsyslog("counted", manualBlock(t, "syslog.md", `port="5514" protocol`, local...)), text)
		feed(t, s.rsyslog("tls", manualBlock(t, "syslog.md", `port="6514" protocol`, local...)), text)
		udp := s.rsyslog("udp", plain("UDP"))
		s.awaitLines("lf", header3164, lines)
		s.awaitLines("counted", `<\d+>1 \S+ \S+ counted - - - `, lines)
		s.awaitLines("tls", `<\d+>1 \S+ \S+ tls - - - `, lines)
		s.inBursts("udp", header3164, lines, func(text string) { feed(t, udp, text) })
	})
}

func TestSyslogThroughAGatewayThatIsStopped(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	gateway := s.start("gateway", "--join", s.server, "--listen", anyPort, "--set", "syslog.tcp="+anyPort, "--set", "syslog.tz=+02:00")
	conn, err := net.Dial("tcp", gateway.fact("syslog TCP"))
	check(t, err)
	defer conn.Close()
	text := "<14>Mar 15 2024 10:20:30 n7 " + strings.ReplaceAll(strings.TrimSpace(numberedLines(0, 20_000)), "\n", "\n<14>Mar 15 2024 10:20:30 n7 ") + "\n"
	feed(t, conn, text)
	gateway.signal(syscall.SIGTERM).exits(exitDone)
	sameLines(t, "the replay", s.run("replay", "syslog", "n7", "-o", "raw", "--since", "2024-03-15T08:20:30Z", "--until", "2024-03-15T08:20:31Z"), text)
}

func TestSyslogSettingsAreCheckedBeforeAnyPortOpens(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for sets, phrase := range map[string]string{
		"udp=0.0.0.0:0":                          "syslog has no tokens; name the senders' networks in syslog.allow",
		"tcp=0.0.0.0:0 client_ca=ca.pem":         "syslog has no tokens",
		"tls=0.0.0.0:0":                          "or the CA of their certificates",
		"tls=127.0.0.1:0":                        "give --tls DIR",
		"tcp=127.0.0.1:0 client_ca=ca.pem":       "guards only the port in syslog.tls",
		"tcp=5514":                               "is not host:port",
		"tcp=127.0.0.1:0 allow=10.0.0.1,node7":   `syslog.allow has "node7"`,
		"tcp=127.0.0.1:0 story={hostname}":       `syslog.story: "{hostname}" is no field`,
		"tcp=127.0.0.1:0 tz=Mars/Olympus":        `syslog.tz "Mars/Olympus"`,
		"tcp=127.0.0.1:0 chronicle=":             "is empty",
		"tcp=127.0.0.1:0 max_stories=1000000000": "from 1 to 9999",
	} {
		args := []string{"serve", "--data", "data", "--listen", anyPort, "--http", ""}
		for set := range strings.FieldsSeq(sets) {
			args = append(args, "--set", "syslog."+set)
		}
		s.start(args...).exits(exitUsage, phrase)
	}
}

func TestSyslogTLSNeedsTheSendersCertificate(t *testing.T) {
	t.Parallel()
	s := newSyslogSite(t)
	roots, err := certs.ReadRoots(s.path("tls/ca.pem"))
	check(t, err)
	send := func(text, cert, key string) error {
		secure := &tls.Config{RootCAs: roots, MaxVersion: tls.VersionTLS12} // in which a refusal ends the handshake
		if cert != "" {
			pair, err := tls.LoadX509KeyPair(s.path(cert), s.path(key))
			check(t, err)
			secure.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
		}
		conn, err := tls.Dial("tcp", s.daemon.fact("syslog TLS"), secure)
		if err == nil {
			feed(t, conn, text)
			check(t, conn.Close())
		}
		return err
	}
	if send("none", "", "") == nil || send("another CA's", "tls/member.pem", "tls/member-key.pem") == nil {
		t.Error("a stranger was admitted")
	}
	check(t, send("known", "sender.pem", "sender-key.pem"))
	s.awaitLines("unknown", "", []string{"known"})
}

func TestSyslogManualsFirstExample(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	testtools.Program(t, "logger")
	commands := strings.Split(manualBlock(t, "syslog.md", "logger"), "\n")
	server := s.serve(strings.Fields(strings.ReplaceAll(commands[0], ":5514", ":0"))[2:]...)
	s.startTool("sh", "-ec", strings.ReplaceAll(commands[1], "5514", portIn(server.fact("syslog TCP")))).exits(0)
	server.signal(syscall.SIGTERM).exits(exitDone, "stopping syslog")
	s.serve()
	if got := s.run(strings.Fields(commands[2])[1:]...); !strings.HasSuffix(got, " fan 3 stopped\n") {
		t.Errorf("the replay is %q", got)
	}
}
