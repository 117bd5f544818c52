package main

import (
	"crypto/rand"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/internal/testing/testetcd"
	"github.com/tidemark-log/tidemark/runtime/certs"
)

// running is a daemon that has said that it is ready.
type running struct {
	*child
	args             []string // which start it again
	addr, peer, http string
}

// daemon starts a role in a directory named after it.
func (s *sandbox) daemon(name string, args ...string) *running {
	s.t.Helper()
	role, _, _ := strings.Cut(name, "-")
	d := &running{args: append([]string{role, "--data", name, "--listen", s.lastingAddr(), "--http", anyPort}, args...)}
	s.restart(d)
	d.addr, d.peer, d.http = d.address(), d.fact(`peers on ([^,]+)`), d.fact(`HTTP on ([^,]+)`)
	return d
}

func (d *running) fact(pattern string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(d.stdout.String()); match != nil {
		return match[1]
	}
	return ""
}

// restart starts them all before it waits for any.
func (s *sandbox) restart(daemons ...*running) {
	s.t.Helper()
	for _, d := range daemons {
		d.child = s.start(d.args...)
	}
	for _, d := range daemons {
		d.address()
	}
}

// visors starts three, and points clients at them.
func (s *sandbox) visors(args ...string) []*running {
	s.t.Helper()
	all := []*running{s.daemon("visor-1", args...)}
	s.server = all[0].addr
	for _, name := range []string{"visor-2", "visor-3"} {
		d := s.daemon(name, append(args, "--join", s.server)...)
		all, s.server = append(all, d), s.server+","+d.addr
	}
	return all
}

// members starts a grapher, a player and a keeper, and returns the last.
func (s *sandbox) members(args ...string) *running {
	s.t.Helper()
	check(s.t, os.MkdirAll(s.path("archive"), 0o700))
	args = append(args, "--join", s.server, "--set", "grapher.hdf5_archive_dir=archive")
	s.daemon("grapher", args...)
	s.daemon("player", args...)
	return s.daemon("keeper", args...)
}

func (s *sandbox) appendLines(story, text string, args ...string) {
	s.t.Helper()
	s.write("input", text)
	s.run(append([]string{"append", "c", story, "input"}, args...)...)
}

func (s *sandbox) wantLines(story, want string, args ...string) {
	s.t.Helper()
	sameLines(s.t, "story "+story, s.run(append([]string{"replay", "c", story, "-o", "raw"}, args...)...), want)
}

func (s *sandbox) leader(visors []*running) *running {
	s.t.Helper()
	i := -1
	eventually(s.t, "a leader", func() bool {
		list := s.run("visor", "ls")
		i = slices.IndexFunc(visors, func(d *running) bool { return regexp.MustCompile(d.peer + ` +leader`).MatchString(list) })
		return i >= 0
	})
	return visors[i]
}

func TestCatalogOutlivesItsVisors(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	v := s.visors()
	v[1].awaits(&v[1].stderr, "has two members")
	s.run("create", "a")

	s.leader(v).kill()
	s.run("create", "b")
	for _, d := range v {
		d.kill()
	}
	s.restart(v...)

	// The first visor's flags would found a second catalog.
	v[0].kill()
	check(t, os.RemoveAll(s.path("visor-1")))
	s.start(v[0].args...).exits(exitFailed, "a running catalog has a member at this address", "--join")
	v[0].args = append(v[0].args, "--join", s.server)
	s.restart(v[0])

	// What is left is a majority only if the newcomer votes.
	s.run("visor", "remove", v[2].peer)
	v[2].exits(exitFailed, "no longer a member")
	s.start("visor", "remove", v[2].peer).exits(exitFailed, "no visor has the peer port")
	s.run("create", "c")

	v[1].kill()
	s.start("visor", "recover", "--data", "visor-1", "--yes").exits(exitFailed, "in use")
	v[0].signal(syscall.SIGTERM).exits(exitDone)
	s.start("ls", "--data", "visor-1", "--set", "grapher.hdf5_archive_dir=.").exits(exitFailed, "other visors share it")
	s.run("visor", "recover", "--data", "visor-1", "--yes")
	s.restart(v[0])
	s.members() // a recovered catalog waits for a grapher to read the archive
	s.run("create", "d")

	// One that has founded a catalog by mistake does not pass for a member.
	s.daemon("visor-4").kill()
	s.start("visor", "--data", "visor-4", "--listen", anyPort, "--join", v[0].addr).exits(exitFailed, "a catalog of its own")
	sameLines(t, "the chronicles", s.run("ls"), "a\nb\nc\nd\n")
}

func TestServeGrowsIntoACluster(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serve()
	s.start("keeper", "--listen", anyPort, "--join", s.server).exits(exitFailed, "restart it with --advertise")
	s.appendLines("s", "archived\n")
	s.run("flush")
	s.appendLines("s", "held\n")
	server.kill()

	// First others join it.
	first := s.daemon("serve", "--data", "data", "--peer-listen", anyPort, "--set", "visor.keeper_copies=2")
	second := s.daemon("visor-2", "--join", first.addr)
	third := s.daemon("visor-3", "--join", first.addr)
	s.server = second.addr + "," + third.addr
	s.daemon("keeper-2", "--join", s.server)
	s.appendLines("s", "twice\n")
	s.wantLines("s", "archived\nheld\ntwice\n")

	// Without --tls, it is the token that keeps other users from the peer port.
	anybody := &tls.Config{InsecureSkipVerify: true}
	sendGarbage(t, second.peer, nil)
	wantReply(t, anybody, "https://"+second.peer+"/members", "", 0, "")
	s.start("visor", "--listen", anyPort, "--join", s.server, "--insecure").exits(exitFailed, "token was refused")

	// Then its roles part, and its visor moves to other ports.
	first.kill()
	s.start("visor", "--data", "data", "--listen", anyPort).exits(exitFailed, "move it to a directory of its own")
	s.start("keeper", "--data", "data", "--listen", anyPort, "--join", s.server).exits(exitFailed, "has a catalog")
	check(t, os.Mkdir(s.path("keeper"), 0o700))
	check(t, os.Rename(s.path("data/keeper-0"), s.path("keeper/keeper-0")))
	check(t, os.Rename(s.path("data/archive"), s.path("archive")))
	moved := s.daemon("visor-1", "--data", "data")
	s.server = moved.addr
	s.members()
	s.appendLines("s", "apart\n")
	s.run("flush")
	s.wantLines("s", "archived\nheld\ntwice\napart\n")
	if list := s.run("visor", "ls"); !strings.Contains(list, moved.peer) || strings.Count(list, "\n") != 4 {
		t.Errorf("the visors are\n%s", list)
	}
}

func TestVisorsShareAnOutsideEtcd(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	url, files := testetcd.Start(t)
	etcd := []string{"--etcd", url, "--etcd-ca", files.CAFile, "--etcd-cert", files.CertFile, "--etcd-key", files.KeyFile}
	first, second := s.daemon("visor-1", etcd...), s.daemon("visor-2", etcd...)
	other := s.daemon("visor-3", append(etcd, "--etcd-prefix", "other")...)
	s.run("create", "c", "--server", first.addr)
	first.kill()
	sameLines(t, "the second visor", s.run("ls", "--server", second.addr), "c\n")
	sameLines(t, "another prefix", s.run("ls", "--server", other.addr), "")
	s.start("visor", "--listen", anyPort, "--join", second.addr).exits(exitFailed, "the same --etcd")
}

// fetch returns the status and body of a GET, or 0 and why there is none.
func fetch(t *testing.T, config *tls.Config, url, token string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	check(t, err)
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(token))
	reply, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	check(t, err)
	return reply.StatusCode, string(body)
}

func wantReply(t *testing.T, config *tls.Config, url, token string, status int, phrase string) {
	t.Helper()
	if got, body := fetch(t, config, url, token); got != status || !strings.Contains(body, phrase) {
		t.Errorf("%s: got %d, want %d with %q\n%.500s", url, got, status, phrase, body)
	}
}

// sendGarbage returns once the port has hung up on each kind, inside TLS if there is a config.
func sendGarbage(t *testing.T, addr string, config *tls.Config) {
	t.Helper()
	for _, garbage := range []string{
		strings.Repeat("\x00\xff\n"+rand.Text(), 1000),
		"\x16\x03\x01\xff\xff" + strings.Repeat("\xff", 1<<16),
		"GET / HTTP/1.1\r\nHost: x\r\nLong: " + strings.Repeat("x", 2<<20),
	} {
		conn, err := net.Dial("tcp", addr)
		check(t, err)
		if config != nil {
			conn = tls.Client(conn, config)
		}
		check(t, conn.SetDeadline(time.Now().Add(hangLimit)))
		_, _ = io.WriteString(conn, garbage) // it may hang up at once
		if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
			t.Errorf("%s keeps a connection that began with %.20q", addr, garbage)
		}
		_ = conn.Close() // the other end has
	}
}

func TestEveryPortOfATLSClusterRefusesStrangers(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run("cluster", "certs", "tls")
	s.run("cluster", "certs", "other")
	ours, err := certs.Load(s.path("tls"))
	check(t, err)
	theirs, err := certs.Load(s.path("other"))
	check(t, err)
	visor := s.visors("--tls", "tls", "--set", "visor.keeper_copies=1")[0]
	keeper := s.members("--tls", "tls", "--log-format", "json")

	stranger, forger := &tls.Config{RootCAs: ours.Client.RootCAs, ServerName: "localhost"}, theirs.Client.Clone()
	forger.RootCAs = stranger.RootCAs
	for _, addr := range []string{visor.peer, keeper.http} {
		sendGarbage(t, addr, nil)
		sendGarbage(t, addr, stranger)
	}
	wantReply(t, nil, "http://"+visor.peer+"/members", "", 0, "")
	wantReply(t, stranger, "https://"+visor.peer+"/members", "", 0, "")
	wantReply(t, forger, "https://"+visor.peer+"/members", "", 0, "")
	wantReply(t, ours.Client, "https://"+visor.peer+"/members", "", http.StatusOK, visor.addr)

	const ca = "--ca=tls/ca.pem"
	reader, writer := s.run("token", "create", "--rights", "read", ca), s.run("token", "create", "--rights", "write", ca)
	s.appendLines("s", "sealed\n", ca)
	s.run("flush", ca)
	s.wantLines("s", "sealed\n", ca)
	for _, d := range []*running{visor, keeper} {
		url := "https://" + d.http
		eventually(t, "the tokens to be known", func() bool {
			status, _ := fetch(t, stranger, url+"/metrics", writer)
			return status != http.StatusServiceUnavailable
		})
		wantReply(t, stranger, url+"/readyz", "", http.StatusOK, "ok")
		wantReply(t, stranger, url+"/metrics", "guess", http.StatusUnauthorized, "refused")
		wantReply(t, stranger, url+"/metrics", writer, http.StatusUnauthorized, "takes read")
		wantReply(t, stranger, url+"/metrics", reader, http.StatusOK, `keeper`)
		wantReply(t, nil, "http://"+d.http+"/metrics", reader, http.StatusBadRequest, "HTTPS")
	}

	everywhere := s.daemon("player-2", "--listen=0.0.0.0:0", "--advertise=localhost", "--tls=tls", "--join", s.server, "--set=player.story_files_dir=archive")
	if status := s.run("status", "--check", ca); !strings.HasPrefix(everywhere.addr, "localhost:") || !strings.Contains(status, everywhere.addr) {
		t.Errorf("a player is ready on %s, and the status is\n%s", everywhere.addr, status)
	}

	join := []string{"visor", "--listen", anyPort, "--join", s.server}
	s.start(join...).exits(exitFailed, "takes only TLS", "same --tls")
	s.start(append(join, "--tls", "other")...).exits(exitFailed, "another CA")
	withToken := func(token string, args ...string) *child {
		cmd := s.command(args...)
		cmd.Env = append(cmd.Env, "TIDEMARK_TOKEN="+token)
		return launch(t, cmd)
	}
	withToken("guess", append(join, "--tls", "tls")...).exits(exitFailed, "the first visor's token")
	withToken(s.run("token", "create", "--rights", "admin", ca), "visor", "remove", visor.peer, ca).exits(exitFailed, "takes the cluster's own token")

	keeper.signal(syscall.SIGHUP).awaits(&keeper.stderr, "no setting has changed")
	type entry struct{ Level, Msg, Cause string }
	log := decodeLines[entry](t, keeper.signal(syscall.SIGTERM).exits(exitDone).stderr.String())
	if !strings.HasPrefix(log[0].Msg, "chunks go by") || log[0].Cause == "" || !strings.HasPrefix(log[len(log)-1].Msg, "stopping") {
		t.Errorf("the keeper logged %+v", log)
	}
}

func TestDaemonThatWaitsIsAliveButNotReady(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	taken, err := net.Listen("tcp", anyPort)
	check(t, err)
	defer taken.Close()
	start := func(http string) *child {
		return s.start("keeper", "--listen", anyPort, "--http", http, "--join", noServer)
	}
	start(taken.Addr().String()).exits(exitFailed, "is in use", "another --http")

	free := s.lastingAddr()
	keeper, url := start(free), "http://"+free
	eventually(t, "the probe", func() bool {
		status, _ := fetch(t, nil, url+"/healthz", "")
		return status == http.StatusOK
	})
	wantReply(t, nil, url+"/readyz", "", http.StatusServiceUnavailable, "not ready")
	wantReply(t, nil, url+"/metrics", "", http.StatusUnauthorized, "token")
	sameLines(t, "the output", keeper.signal(syscall.SIGTERM).exits(exitDone).stdout.String(), "")
}
