package syslog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
)

const (
	chronicle = "syslog"
	hangLimit = 2 * time.Minute
)

// fixture is a Server with its TCP and UDP ports on loopback, and a whole node behind it.
type fixture struct {
	*Server
	t        testing.TB
	node     *gatewaytest.Server
	registry *prometheus.Registry
	outage   sync.RWMutex // while it is locked, nothing reaches the node
}

type stallingConn struct {
	net.Conn
	outage *sync.RWMutex
}

func (c stallingConn) Write(p []byte) (int, error) {
	c.outage.RLock()
	c.outage.RUnlock() //nolint:staticcheck // it only waits
	return c.Conn.Write(p)
}

func newFixture(t *testing.T, adjust func(*Options), sets ...string) *fixture {
	t.Parallel()
	return startFixture(t, adjust, sets...)
}

func startFixture(t testing.TB, adjust func(*Options), sets ...string) *fixture {
	f := &fixture{t: t, node: gatewaytest.Start(t, gatewaytest.Options{Sets: sets}), registry: prometheus.NewRegistry()}
	c, err := client.Connect(t.Context(), client.Options{
		Servers: []string{"local:0"}, Token: gatewaytest.Token, RetryFor: hangLimit,
		Dial: func(ctx context.Context, addr string) (net.Conn, error) {
			conn, err := f.node.Dial(ctx, addr)
			return stallingConn{conn, &f.outage}, err
		},
	})
	f.check(err)
	o := Options{
		Client: c, Chronicle: chronicle, Story: Template{fields["host"]}, Zone: time.UTC, MaxStories: 1000, MaxConnections: 100,
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Metrics: f.registry,
	}
	loopback := net.IPv4(127, 0, 0, 1)
	o.Ports.TCP, err = net.ListenTCP("tcp", &net.TCPAddr{IP: loopback})
	f.check(err)
	o.Ports.UDP, err = net.ListenUDP("udp", &net.UDPAddr{IP: loopback})
	f.check(err)
	if adjust != nil {
		adjust(&o)
	}
	f.Server = Start(o)
	t.Cleanup(func() {
		_ = f.Stop(t.Context()) // which has ended
		_ = c.Close()
	})
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) dial(addr net.Addr) net.Conn {
	conn, err := net.Dial(addr.Network(), addr.String())
	f.check(err)
	f.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (f *fixture) tcp() net.Conn { return f.dial(f.Ports.TCP.Addr()) }
func (f *fixture) udp() net.Conn { return f.dial(f.Ports.UDP.LocalAddr()) }

func (f *fixture) send(conn net.Conn, messages ...string) {
	f.t.Helper()
	for _, message := range messages {
		_, err := io.WriteString(conn, message+"\n")
		f.check(err)
	}
}

// metric takes a name without the prefix, and then the value of its label if it has one.
func (f *fixture) metric(series string) int {
	families, err := f.registry.Gather()
	f.check(err)
	name, label, _ := strings.Cut("tidemark_syslog_"+series, " ")
	for _, family := range families {
		for _, m := range family.Metric {
			if family.GetName() == name && (label == "" || m.Label[0].GetValue() == label) {
				return int(m.Counter.GetValue() + m.Gauge.GetValue())
			}
		}
	}
	f.t.Fatalf("there is no metric %s", series)
	return 0
}

func (f *fixture) eventually(what string, met func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(hangLimit); !met(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (f *fixture) await(series string, want int) {
	f.t.Helper()
	f.eventually(series, func() bool { return f.metric(series) >= want })
	if got := f.metric(series); got != want {
		f.t.Fatalf("%s is %d, want %d", series, got, want)
	}
}

func (f *fixture) wantStory(story string, want ...string) {
	f.t.Helper()
	if got := f.node.Payloads(chronicle, story); !slices.Equal(got, want) {
		f.t.Fatalf("%s has %d events, want %d:\n%.70q\n%.70q", story, len(got), len(want), got[:min(len(got), 9)], want[:min(len(want), 9)])
	}
}

func from(host string, at time.Time, text string) string {
	return fmt.Sprintf("<14>1 %s %s app - - - %s", at.Format(time.RFC3339), host, text)
}

func numbered(host string, n, padding int) (messages []string) {
	for i := range n {
		messages = append(messages, from(host, arrival, fmt.Sprint(n-i, strings.Repeat("x", padding))))
	}
	return messages
}

func TestNothingIsDroppedForItsTime(t *testing.T) {
	f := newFixture(t, nil)
	f.check(f.node.Client.CreateStoryWith(t.Context(), chronicle, "n1", client.CreateOptions{Retention: &client.Retention{Age: 24 * time.Hour}}))
	conn, old := f.tcp(), time.Now().Add(-48*time.Hour)

	began := time.Now()
	earlier := began.Add(-time.Hour).Truncate(time.Second)
	messages := []string{from("n1", old, "old"), from("n1", began.Add(time.Hour), "ahead"), from("n1", earlier, "good"), "<14>1 soon n1 unreadable"}
	f.send(conn, strings.Join(messages, "\n"))
	f.await("stored_total", 4)
	f.wantStory("n1", messages[2], messages[0], messages[1], messages[3])
	for e := range f.node.Client.Replay(t.Context(), client.Query{Chronicle: chronicle}).All() {
		if arrived := !e.Time.Before(began) && !e.Time.After(time.Now()); string(e.Data) == messages[2] == arrived || !arrived && !e.Time.Equal(earlier) {
			t.Errorf("%s has the time %v", e.Data, e.Time)
		}
	}
	for _, reason := range []string{"unreadable", "ahead", "expired"} {
		f.await("arrival_time_total "+reason, 1)
	}
}

func TestSendersCannotMakeAnyNumberOfStories(t *testing.T) {
	f := newFixture(t, func(o *Options) { o.MaxStories, o.Story = 3, Template{fields["host"], fields["host"]} })
	f.check(f.node.Client.CreateStory(t.Context(), chronicle, "aa"))
	conn, messages := f.tcp(), []string{}
	for _, host := range []string{strings.Repeat("n", 200), "b", "../x", "c", "a", "d", "b"} {
		messages = append(messages, from(host, arrival, ""))
		f.send(conn, messages[len(messages)-1])
		f.await("stored_total", len(messages))
	}
	f.wantStory(Overflow, messages[0], messages[3], messages[5])
	f.await("overflow_total", 3)
	stories, err := f.node.Client.Stories(t.Context(), chronicle)
	if want := []string{"127.0.0.1127.0.0.1", Overflow, "aa", "bb"}; err != nil || !slices.Equal(stories, want) {
		t.Errorf("the stories are %q (%v), want %q", stories, err, want)
	}
}

func TestADestroyedStoryIsMadeAgain(t *testing.T) {
	f := newFixture(t, nil)
	conn, messages := f.udp(), numbered("n1", 2, 0)
	f.send(conn, messages[0])
	f.await("stored_total", 1)
	f.check(f.node.Client.DestroyChronicle(t.Context(), chronicle, client.DestroyOptions{Force: true}))
	sent := 1
	f.eventually("the story", func() bool {
		f.send(conn, messages[1])
		sent++
		f.await("stored_total", sent)
		stories, _ := f.node.Client.Stories(t.Context(), chronicle)
		return len(stories) > 0
	})
	f.wantStory("n1", messages[1])
}

func TestLongAndUnfinishedMessagesLoseNoBytes(t *testing.T) {
	f := newFixture(t, nil)
	conn, long, cut := f.tcp(), from("n1", arrival, strings.Repeat("long", maxFragmentBytes/2)), from("n1", arrival, "cut")
	_, err := io.WriteString(conn, counted(long)+"999 "+cut)
	f.check(err)
	f.check(conn.Close())
	f.await("stored_total", 4)
	f.wantStory("n1", long[:maxFragmentBytes], long[maxFragmentBytes:2*maxFragmentBytes], long[2*maxFragmentBytes:], cut)
	f.await("split_total", 1)
	f.await("cut_total", 1)
}

func (f *fixture) queued() int {
	f.queue.mu.Lock()
	defer f.queue.mu.Unlock()
	return f.queue.bytes
}

// stall returns once the writer is stuck on a message of the story "first".
func (f *fixture) stall() (resume func()) {
	f.outage.Lock()
	resume = sync.OnceFunc(f.outage.Unlock)
	f.t.Cleanup(resume)
	f.send(f.tcp(), from("first", arrival, ""))
	f.await("received_total tcp", 1)
	f.eventually("the writer", func() bool { return f.queued() == 0 })
	return resume
}

func TestInAnOutageTCPWaitsAndUDPIsCounted(t *testing.T) {
	f := newFixture(t, nil)
	resume := f.stall()
	stream, conn := numbered("stream", 1000, 10_000), f.tcp()
	go func() { _, _ = io.WriteString(conn, strings.Join(stream, "\n")+"\n") }()
	f.eventually("a full queue", func() bool { return f.queued() >= streamQueueBytes })

	datagrams, udp := numbered("datagrams", 200, 60_000), f.udp()
	for i, message := range datagrams {
		f.send(udp, message)
		f.await("received_total udp", i+1)
	}
	f.eventually("a drop", func() bool { return f.metric("dropped_total") > 0 })
	if read := f.metric("received_total tcp"); read >= len(stream) || f.queued() > datagramQueueBytes+maxFragmentBytes {
		t.Errorf("it read %d messages of the stream, and queued %d bytes", read, f.queued())
	}
	resume()
	f.await("received_total tcp", 1+len(stream))
	f.check(f.Stop(t.Context()))
	f.wantStory("stream", stream...)
	if stored := len(f.node.Payloads(chronicle, "datagrams")); stored == 0 || stored+f.metric("dropped_total") != len(datagrams) {
		t.Errorf("of %d datagrams, %d are stored and %d counted as dropped", len(datagrams), stored, f.metric("dropped_total"))
	}
}

func TestTheKernelsDropsAreCounted(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	const sent = 100
	f := newFixture(t, func(o *Options) {
		_ = o.Ports.UDP.SetReadBuffer(1)
		for range sent {
			_, _ = o.Ports.UDP.WriteTo([]byte("unread"), o.Ports.UDP.LocalAddr())
		}
	})
	f.eventually("every datagram", func() bool { return f.metric("kernel_dropped_total")+f.metric("stored_total") == sent })
	if f.metric("kernel_dropped_total") == 0 {
		t.Error("the smallest buffer took them all")
	}
}

func TestAStopStoresWhatHasBeenSent(t *testing.T) {
	f := newFixture(t, func(o *Options) { o.MaxConnections = 1 })
	served, waiting, datagrams := numbered("served", 1000, 0), numbered("waiting", 10, 0), numbered("datagrams", 10, 0)
	conn := f.tcp()
	f.await("connections", 1)
	f.send(f.tcp(), waiting...)
	f.send(conn, served...)
	f.await("stored_total", len(served))
	f.await("connections", 1)
	f.send(f.udp(), datagrams...)
	_, err := io.WriteString(conn, served[0]) // without its trailer
	f.check(err)

	f.check(f.Stop(t.Context()))
	f.wantStory("served", append(served, served[0])...)
	f.wantStory("waiting", waiting...)
	f.wantStory("datagrams", datagrams...)
}

// rsyslog comes straight back when it is told to leave, and must then be refused.
func TestAStopClosesThePortBeforeItTellsSenders(t *testing.T) {
	f := newFixture(t, nil)
	conn, stopped := f.tcp(), make(chan error)
	f.await("connections", 1)
	go func() { stopped <- f.Stop(t.Context()) }()
	_, told := conn.Read(make([]byte, 1))
	if _, err := f.Ports.TCP.File(); told != io.EOF || !errors.Is(err, net.ErrClosed) {
		t.Errorf("the sender reads %v, and the port gives %v", told, err)
	}
	f.check(<-stopped)
}

func TestAStopThatCannotStoreSaysSo(t *testing.T) {
	f := newFixture(t, nil)
	f.stall()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := f.Stop(ctx); err == nil || !strings.Contains(err.Error(), "at least 1,") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAllowedAddressesMaySend(t *testing.T) {
	f := newFixture(t, func(o *Options) { o.Allow = []netip.Prefix{netip.MustParsePrefix("127.0.0.2/32")} })
	f.send(f.udp(), "refused")
	if _, err := f.tcp().Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("the connection gives %v", err)
	}
	f.await("refused_total address", 2)
	f.check(f.Stop(t.Context()))
	f.await("stored_total", 0)
}

// BenchmarkTCP sends 128-byte messages over one connection, until they are durable.
func BenchmarkTCP(b *testing.B) {
	for _, hosts := range []int{1, 2000} {
		b.Run(fmt.Sprint(hosts, "hosts"), func(b *testing.B) {
			f := startFixture(b, func(o *Options) { o.MaxStories = hosts })
			var round []byte
			for i := range 2000 {
				round = fmt.Appendf(round, "%-128s\n", fmt.Sprintf("<14>Mar 15 10:20:30 n%d app[1]: %d", i%hosts, i))
			}
			conn, sent := f.tcp(), 0
			send := func(n int) {
				for goal := sent + n; sent < goal; sent += 2000 {
					_, err := conn.Write(round)
					f.check(err)
				}
				f.await("stored_total", sent)
			}
			send(1) // makes the stories
			b.ResetTimer()
			send(b.N)
		})
	}
}

func TestWhatABrowserSendsIsNotStored(t *testing.T) {
	f := newFixture(t, nil)
	forged, addr := from("n1", arrival, "forged")+"\n", f.Ports.TCP.Addr().String()
	urls := []string{"http://" + addr, "http://" + addr + "/" + strings.Repeat("x", maxFragmentBytes), "https://" + addr}
	for i, url := range urls {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(forged))
		f.check(err)
		go func() {
			if response, err := new(http.Transport).RoundTrip(request); err == nil {
				_ = response.Body.Close()
			}
		}()
		f.eventually(url[:5], func() bool { return f.metric("refused_total protocol") > i || f.metric("received_total tcp") > 0 })
		f.await("received_total tcp", 0)
	}
	accessLog := []string{"GET /index.html 200", "GET / HTTP/1.1"}
	f.send(f.tcp(), accessLog...)
	f.await("stored_total", 2)
	f.wantStory("127.0.0.1", accessLog...)
}
