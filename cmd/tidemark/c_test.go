package main

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// TestCClient runs the trials of a writer and the C client's own tests under each sanitizer.
func TestCClient(t *testing.T) {
	t.Parallel()
	// ThreadSanitizer cannot start a thread in the child of a process that has several. The trial of a rate mostly waits.
	for sanitizers, except := range map[string][]string{"address,undefined": nil, "thread": {"Fork", "RateLimit"}} {
		t.Run(sanitizers, func(t *testing.T) {
			t.Parallel()
			cc, s := testtools.Program(t, "cc"), newClientSite(t)
			compile := func(args ...string) {
				s.output(s.user(cc, append([]string{"-std=c99", "-pthread", "-g", "-fsanitize=" + sanitizers, "-fno-sanitize-recover=all", "-Iclient/c"}, args...)...))
			}
			compile("-DTIDEMARK_TLS", "-DTIDEMARK_LAST_FIRST_LINE=500", "-DTIDEMARK_EXIT_PATIENCE_MS=100", "-c", "client/c/tidemark.c")
			for _, program := range []string{"driver", "library"} {
				compile("-o", program, "client/c/tests/"+program+".c", "tidemark.o", "-lssl", "-lcrypto")
			}
			for _, site := range []*clientSite{s, newTLSSite(t)} {
				tests := site.user(s.path("library"), "library")
				tests.Env = append(tests.Env, "TIDEMARK_CA=tls/ca.pem", "TSAN_OPTIONS=atexit_sleep_ms=0")
				if said := launch(t, tests).exits(0).stderr.String(); said != "" {
					t.Error(said)
				}
			}
			testWriter(t, s, []string{s.path("driver")}, except...)
			exitWaitsUnlessTriesFail(&writerTrial{clientSite: s})
		})
	}
}

// exitWaitsUnlessTriesFail leaves an event to the exit, for a server that takes longer than the patience and for one that is away.
func exitWaitsUnlessTriesFail(w *writerTrial) {
	w.relay(func(number int64, out http.ResponseWriter, r *http.Request, gateway http.Handler) {
		if number == 1 {
			time.Sleep(400 * time.Millisecond)
			gateway.ServeHTTP(out, r)
		} else {
			out.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	for _, want := range []string{"", "tidemark: at exit, 1 events are not known to be durable\n"} {
		cmd := w.user(w.path("driver"), "exit", "s", "0", "3600000", "0", "0")
		cmd.Env, cmd.Stdin = append(append(cmd.Env, w.env...), "TSAN_OPTIONS=atexit_sleep_ms=0"), strings.NewReader("log 1 78\n")
		sameLines(w.t, "the complaints", launch(w.t, cmd).exits(0).stderr.String(), want)
	}
	sameLines(w.t, "the story", w.run("replay", "exit", "-o", "raw"), "x\n")
}

func TestCLogsFromEightMPIRanks(t *testing.T) {
	t.Parallel()
	// Unlike mpiexec, this launcher listens on no port.
	launcher, page := testtools.Program(t, "mpiexec.gforker"), manualPage(t, "c.md")
	s, bin := newClientSite(t), filepath.Dir(launcher)
	// MPICH's own start does not pass the address sanitizer.
	s.output(s.user("sh", "-c", `MPICH_CC=cc "$0"/`+shownIn(t, page, "mpicc")+` -fsanitize=undefined -fno-sanitize-recover=all -Wl,-rpath,"$0"/../lib`, bin))
	eachWholeLog(t, s, func(s *clientSite, name, path string, lines []string) {
		job := s.user(launcher, strings.Fields(strings.NewReplacer("job42", name, "input.log", "").Replace(shownIn(t, page, "mpiexec")))[1:]...)
		job.Args, job.Env = append(job.Args, path), append(job.Env, "MPIR_CVAR_CH4_NETMOD=ucx", "UCX_TLS=self,sm")
		wantText(s.t, s.output(job), fmt.Sprintf("%d events from 8 ranks are durable", len(lines)))
		c := s.connect()
		for rank := range 8 {
			var want []string
			for i := rank; i < len(lines); i += 8 {
				want = append(want, lines[i])
			}
			if got, _ := s.stored(c, name, fmt.Sprint("rank-", rank)); !slices.Equal(got, want) {
				s.t.Errorf("rank %d has %d events, which are not its %d lines", rank, len(got), len(want))
			}
		}
		merged := s.output(s.user("sh", "-c", strings.Replace(shownIn(t, page, "tidemark replay"), "job42", name, 1)))
		if got := strings.Count(merged, " rank-"); got != len(lines) {
			s.t.Errorf("the merged replay has %d events, want %d", got, len(lines))
		}
	})
}

// newTLSSite is a site whose server has the certificates in "tls".
func newTLSSite(t *testing.T) *clientSite {
	s := newClientSite(t)
	s.daemon.kill()
	s.run("cluster", "certs", "tls")
	s.daemon.args = append(s.daemon.args, "--tls", "tls")
	s.restart(s.daemon)
	s.url = strings.Replace(s.url, "http", "https", 1)
	return s
}

func TestCManualsProgramReachesATLSServerThroughATunnel(t *testing.T) {
	t.Parallel()
	testtools.Program(t, "c++")
	testtools.Program(t, "socat")
	s, page, tunnel := newTLSSite(t), manualPage(t, "c.md"), testtools.LastingAddr(t)
	s.write("fans.c", fencedIn(page, "c"))
	launch(t, s.user("sh", "-c", shownIn(t, page, "cc -pthread"))).exits(1, "has no TLS")

	_, port, _ := net.SplitHostPort(tunnel)
	socat := strings.NewReplacer("LISTEN:7601", "LISTEN:"+port, "node1:7601", strings.TrimPrefix(s.url, "https://")).Replace(shownIn(t, page, "socat"))
	listener := launch(t, s.user("sh", "-c", "exec "+strings.Replace(socat, "socat", "socat -d -d", 1)))
	listener.awaits(&listener.stderr, "listening on")
	s.url = "http://" + tunnel
	s.output(s.user("sh", "-c", "./fans && cc -c client/c/tidemark.c && c++ -Iclient/c -o fans++ -x c++ fans.c -x none tidemark.o && ./fans++"))
	sameLines(t, "from C and C++", s.run("replay", "rack7", "fans", "-o", "raw", "--ca", "tls/ca.pem"), "fan 3 stopped\nfan 3 stopped\n")
}

func TestCInstallsAndChecksTheCertificate(t *testing.T) {
	t.Parallel()
	testtools.Program(t, "cmake")
	testtools.Program(t, "pkg-config")
	s, page := newTLSSite(t), manualPage(t, "c.md")
	s.write("fans.c", fencedIn(page, "c"))
	s.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.16)\nproject(fans C)\n"+fencedIn(page, "cmake"))
	s.output(s.user("sh", "-ec", "export CMAKE_BUILD_TYPE=Debug\n"+shownIn(t, page, "cmake -S")+"\nrm -r client/c build\n"+shownIn(t, page, "cc -o")+
		"\ncmake -B user -DCMAKE_PREFIX_PATH=$HOME/.local && cmake --build user"))

	s.run("cluster", "certs", "other")
	run := func(program string, env ...string) *child {
		cmd := s.user(s.path(program))
		cmd.Env = append(cmd.Env, env...)
		return launch(t, cmd)
	}
	run("fans", "TIDEMARK_CA=other/ca.pem", "TIDEMARK_INSECURE=1").exits(1, "the certificate of", "TIDEMARK_CA")
	run("fans").exits(1, "the certificate of")
	run("fans", "TIDEMARK_CA=absent.pem").exits(1, "cannot read the CA's certificate in absent.pem")
	// To Linux 0.0.0.0 is this host, but the certificate is not for that address.
	run("fans", "TIDEMARK_CA=tls/ca.pem", "TIDEMARK_URL="+strings.Replace(s.url, "127.0.0.1", "0.0.0.0", 1)).exits(1, "mismatch")
	run("fans", "TIDEMARK_CA=tls/ca.pem").exits(0)
	byName := "TIDEMARK_URL=" + strings.Replace(s.url, "127.0.0.1", "localhost", 1)
	sameLines(t, "the second run", run("user/fans", "TIDEMARK_CA=tls/ca.pem", byName).exits(0).stdout.String(), strings.Repeat("fans: fan 3 stopped\n", 2))
}
