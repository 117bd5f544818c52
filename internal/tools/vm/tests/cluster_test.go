//go:build vm

package tests

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
	"github.com/tidemark-log/tidemark/runtime/certs"
)

const token = "a token for the tests in the guest"

// cluster is a daemon of each role, with TLS, whose chunks go by RDMA or not at
// all. Its keeper frees a chunk as soon as the grapher has confirmed it.
type cluster struct {
	*client.Client
	t         *testing.T
	dir, host string
	member    certs.Member

	visor, keeper, grapher, player *daemon
}

// newCluster takes the archive's path for the grapher and for the player.
func newCluster(t *testing.T, written, read string) *cluster {
	c := &cluster{t: t, dir: t.TempDir(), host: testtools.RDMAAddress(t).String()}
	must(t, certs.Generate(filepath.Join(c.dir, "tls"), []string{c.host}))
	var err error
	c.member, err = certs.Load(filepath.Join(c.dir, "tls"))
	must(t, err)

	c.visor = c.start("visor", "--set=visor.keeper_copies=1")
	c.visor.awaitReady()
	join := "--join=" + c.visor.address
	c.keeper = c.start("keeper", join, "--set=keeper.archive_visibility_delay_secs=0", "--set=keeper.wal_cap_mb=512")
	c.grapher = c.start("grapher", join, "--set=grapher.hdf5_archive_dir="+written, "--set=grapher.watermark_report_interval_secs=0.2")
	// An idle player's scans would clear its NFS caches, and leave nothing to test.
	c.player = c.start("player", join, "--set=player.story_files_dir="+read, "--set=player.archive_scan_interval_secs=3600")
	for _, d := range []*daemon{c.keeper, c.grapher, c.player} {
		d.awaitReady()
	}
	c.Client, err = client.Connect(t.Context(), client.Options{Servers: []string{c.visor.address}, Token: token, CA: c.member.CAFile})
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

// archiveAll returns when the keeper has nothing, so that a replay must read the files.
func (c *cluster) archiveAll() {
	c.t.Helper()
	must(c.t, c.Flush(c.t.Context()))
	eventually(c.t, "the keeper has freed its chunks", func() bool { return c.keeper.metric("keeper_held_chunks") == 0 })
}

// command runs a client command, and returns its output.
func (c *cluster) command(args ...string) []byte {
	c.t.Helper()
	c.t.Setenv("TIDEMARK_TOKEN", token)
	return testtools.Run(c.t, "tidemark", append(args, "--server", c.visor.address, "--ca", c.member.CAFile)...)
}

// daemon is a role's process. Its log goes on through restarts.
type daemon struct {
	*cluster
	args          []string
	log           string
	cmd           *exec.Cmd
	logged        int // how long the log was at the last start
	address, http string
}

func (c *cluster) start(role string, flags ...string) *daemon {
	d := &daemon{cluster: c, log: filepath.Join(c.dir, role+".log")}
	d.args = append([]string{
		role, "--data", filepath.Join(c.dir, role), "--tls", filepath.Join(c.dir, "tls"),
		"--listen", c.host + ":0", "--http", c.host + ":0", "--set=transport=rdma",
	}, flags...)
	d.launch()
	c.t.Cleanup(func() {
		if d.kill(); c.t.Failed() {
			c.t.Logf("the %s's log:\n%s", role, d.output())
		}
	})
	return d
}

func (d *daemon) launch() {
	log, err := os.OpenFile(d.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(d.t, err)
	defer log.Close()
	d.logged, d.cmd = len(d.output()), exec.Command("tidemark", d.args...)
	d.cmd.Env, d.cmd.Stdout, d.cmd.Stderr = append(os.Environ(), "TIDEMARK_TOKEN="+token), log, log
	must(d.t, d.cmd.Start())
}

var readyLine = regexp.MustCompile(`ready on (\S+) .*HTTP on ([^,]+),`)

func (d *daemon) awaitReady() {
	eventually(d.t, "the "+d.args[0]+" is ready", func() bool {
		line := readyLine.FindStringSubmatch(d.output()[d.logged:])
		if line != nil {
			d.address, d.http = line[1], line[2]
		}
		return line != nil
	})
}

func (d *daemon) restart() {
	d.kill()
	d.launch()
	d.awaitReady()
}

func (d *daemon) output() string {
	text, err := os.ReadFile(d.log)
	must(d.t, err)
	return string(text)
}

func (d *daemon) pid() int { return d.cmd.Process.Pid }

func (d *daemon) signal(s syscall.Signal) { must(d.t, d.cmd.Process.Signal(s)) }

// kill may be repeated.
func (d *daemon) kill() {
	_ = d.cmd.Process.Kill()
	_ = d.cmd.Wait()
}

// metric returns the value of a metric that has one series.
func (d *daemon) metric(name string) int {
	d.t.Helper()
	request, err := http.NewRequest(http.MethodGet, "https://"+d.http+"/metrics", nil)
	must(d.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Transport{TLSClientConfig: d.member.Client, DisableKeepAlives: true}).RoundTrip(request)
	must(d.t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	must(d.t, err)
	line := regexp.MustCompile(`(?m)^tidemark_` + name + `(?:\{.*\})? (\S+)$`).FindSubmatch(page)
	if line == nil {
		d.t.Fatalf("the %s has no metric %s:\n%s", d.args[0], name, page)
	}
	value, err := strconv.ParseFloat(string(line[1]), 64)
	must(d.t, err)
	return int(value)
}
