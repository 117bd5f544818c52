package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// TestRsyslogOverRELPLosesNothingToAKill sends numbered and repeated lines by both of the manual's actions.
func TestRsyslogOverRELPLosesNothingToAKill(t *testing.T) {
	t.Parallel()
	testtools.RsyslogModule(t, "omrelp")
	const linesPerKill = 3000
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("TIDEMARK_TEST_RELP_KILLS"), "1"))
	check(t, err)
	s := newSyslogSite(t, "--set", "syslog.tcp="+testtools.LastingAddr(t), "--set", "syslog.tls="+testtools.LastingAddr(t))
	local := []string{"node1", "localhost", `"5514"`, `"` + s.port("TCP") + `"`, "/etc/rsyslog.d", s.dir}
	plain := manualBlock(t, "syslog.md", `type="omrelp"`, local...)
	secure := strings.Replace(plain, `port="`+s.port("TCP")+`"`, manualBlock(t, "syslog.md", `tls="on"`, append(local, "6514", s.port("TLS"))...), 1)
	inputs := map[string]*os.File{"plain": s.rsyslog("plain", plain), "secure": s.rsyslog("secure", strings.Replace(secure, `"tidemark" queue`, `"secure" queue`, 1))}

	var lines []string
	write := func(count int) {
		first := len(lines)
		for i := range count {
			lines = append(lines, []string{fmt.Sprint("line ", first+i), "again", "again"}[i%3])
		}
		for _, input := range inputs {
			feed(t, input, strings.Join(lines[first:], "\n")+"\n")
		}
	}
	for range kills {
		before := len(lines)
		write(linesPerKill)
		for story := range inputs {
			eventually(t, "a new line of "+story, func() bool {
				return len(slices.Collect(s.client.Replay(t.Context(), client.Query{Chronicle: "syslog", Stories: []string{story}}).All())) > before
			})
		}
		write(linesPerKill)
		s.daemon.kill()
		s.serveSyslog()
	}
	write(1) // rsyslog notices a broken connection only when it has something to send.
	for story := range inputs {
		s.awaitLines(story, `<\d+>1 \S+ \S+ \w+ - - \[meta sequenceId="\d+"\] `, lines)
	}
}
