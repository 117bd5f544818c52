package main

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

func TestCWriter(t *testing.T) {
	t.Parallel()
	cc, s := testtools.Program(t, "cc"), newClientSite(t)
	s.output(s.user(cc, "-std=c99", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-DTIDEMARK_LAST_FIRST_LINE=500",
		"-Iclient/c", "-o", "driver", "client/c/tests/driver.c", "client/c/tidemark.c"))
	testWriter(t, s, s.path("driver"))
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
	launch(t, s.user("sh", "-c", shownIn(t, page, "cc "))).exits(1, "has no TLS")

	_, port, _ := net.SplitHostPort(tunnel)
	socat := strings.NewReplacer("LISTEN:7601", "LISTEN:"+port, "node1:7601", strings.TrimPrefix(s.url, "https://")).Replace(shownIn(t, page, "socat"))
	listener := launch(t, s.user("sh", "-c", "exec "+strings.Replace(socat, "socat", "socat -d -d", 1)))
	listener.awaits(&listener.stderr, "listening on")
	s.url = "http://" + tunnel
	s.output(s.user("sh", "-c", "./fans && cc -c client/c/tidemark.c && c++ -Iclient/c -o fans++ -x c++ fans.c -x none tidemark.o && ./fans++"))
	sameLines(t, "from C and C++", s.run("replay", "rack7", "fans", "-o", "raw", "--ca", "tls/ca.pem"), "fan 3 stopped\nfan 3 stopped\n")
}
