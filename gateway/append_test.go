package gateway_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
)

func gzipped(t *testing.T, text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := w.Write([]byte(text))
	check(t, errors.Join(err, w.Close()))
	return b.String()
}

func TestAppendReadsWhatTheCommandDoes(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	const stamp = "2024-03-01T10:00:00.000000000Z "
	for i, c := range []struct {
		query, body, header, want string
	}{
		{"time-field=1", "\ufeff2024-03-01T10:00:00Z a=b&c\r\n\r\n", "Content-Type: application/x-www-form-urlencoded", "2024-03-01T10:00:00Z a=b&c"},
		{"time_field=1-3&time_format=syslog&year=2024&tz=%2B01:00", "Mar  1 11:00:00 x", "", "Mar  1 11:00:00 x"},
		{"format=csv&time-key=at&delimiter=%3B", "at;n\n1709287200;1\n", "", "1709287200;1"},
		{"format=events", `{"time":"2024-03-01T10:00:00Z","data_base64":"/wo="}`, "", "\xff\n"},
		{`time-regex=at%3D(\d*)&multiline=^at`, "at=1709287200\n more\n", "", "at=1709287200\n more"},
		{"time-field=1", gzipped(t, "1709287200 file"), "", "1709287200 file"},
		{"time-field=1", gzipped(t, "1709287200 coded"), "Content-Encoding: gzip", "1709287200 coded"},
		{"time-field=1", gzipped(t, gzipped(t, "1709287200 both")), "Content-Encoding: GZIP", "1709287200 both"},
	} {
		path := fmt.Sprintf("/v1/chronicles/c/stories/%d/events?", i)
		headers := []string{"Accept: */*"}
		if c.header != "" {
			headers[0] = c.header
		}
		wantBody(t, s.Do("POST", path+c.query, c.body, headers...), `{"events":1}`+"\n")
		wantBody(t, s.Do("GET", path+"exact", ""), stamp+c.want+"\n")
	}
	wantBody(t, s.Do("POST", events, ""), `{"events":0}`+"\n")
	want(t, s.Do("POST", events+"?time-field=1&on-bad-time=previous", "1709287200 a\n  at b\n"), 200, `"events":2`, "took that of the line before")
}

func TestAnAppendGoesOnPastLinesThatAreTooOld(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	wantBody(t, s.Do("POST", events, ""), `{"events":0}`+"\n") // so that the gateway holds the story already
	check(t, s.Client.RetainChronicle(t.Context(), "c", client.Retention{Age: time.Hour}))
	// The body takes many batches, and the first refusal comes long before its end.
	const pairs = 20_000
	pair := fmt.Sprintf("%d new %0100d\n1709287200 old\n", time.Now().Unix(), 0)
	want(t, s.Do("POST", events+"?time-field=1", strings.Repeat(pair, pairs)), 400,
		"body:2: ", "retention", "another story", `"events":20000,"expired":20000,"durable_line":40000,"more_may_be_stored":false`)
	if got := len(s.Payloads("c", "s")); got != pairs {
		t.Errorf("the story has %d events, want %d", got, pairs)
	}
	want(t, s.Do("POST", events+"?time-field=1", "1709287200 old\nno time\n"), 400, "body:2: ", `"events":0,"expired":1`)
	wantBody(t, s.Do("POST", events, "new"), `{"events":1}`+"\n")
}

func TestBadRequestsStoreNothing(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	for _, c := range []struct {
		query, header string
		status        int
		phrase        string
	}{
		{"time-feild=1", "", 400, "time-field"},
		{"format=csv&format=lines", "", 400, "twice"},
		{"time-format=%Y", "", 400, "%25"},
		{"time-key=t", "", 400, "needs --format"},
		{"dry-run=maybe", "", 400, "1 or 0"},
		{"id=", "", 400, "empty"},
		{"id=a", "Idempotency-Key: b", 400, "twice"},
		{"first_line=2", "", 400, "Idempotency-Key"},
		{"id=a&first_line=0", "", 400, "from 1"},
		{"id=a&first_line=4294967296", "", 400, "from 1"},
		{"retry-for=1h", "", 400, "1m"},
		{"", "Content-Encoding: gzip", 400, "gzip"},
		{"", "Content-Encoding: zstd", 400, "zstd"},
		{"", "Content-Encoding: br", 415, "gzip"},
		{"", "Content-Type: multipart/form-data; boundary=x", 415, "--data-binary"},
	} {
		headers := []string{"Accept: */*"}
		if c.header != "" {
			headers[0] = c.header
		}
		want(t, s.Do("POST", events+"?"+c.query, "a line\n", headers...), c.status, c.phrase, `"code":-2`, "nothing was stored")
	}
	want(t, s.Do("PUT", story, "a line\n"), 400, "POST")
	want(t, s.Do("POST", events+"?dry-run&time-field=1", "1709287200 a\nb\n"), 200, `"events":1`, `"bad_lines":1`, "body:2", "2024-03-01T10")
	wantBody(t, s.Do("GET", "/v1/chronicles", ""), `{"chronicles":[]}`+"\n")
}

func TestFailureNamesTheDurablePrefix(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	want(t, s.Do("POST", events+"?time-field=1", "1709287200 a\n\n1709287201 b\nbad\n1709287202 c\n"),
		400, "body:4", `"events":2,"durable_line":3,"more_may_be_stored":false`)
	want(t, s.Do("POST", events+"?time-field=1", "1709287203 d\n2200-01-01T00:00:00Z e\n1709287204 after\n"),
		400, "body:2", "max_future_secs", `"durable_line":1,"more_may_be_stored":false`)
	want(t, s.Do("POST", events, "f\n"+strings.Repeat("x", client.MaxEventBytes+1)), 400, "16 MiB", `"durable_line":1`)

	cut := dial(t, s, "POST "+events+" HTTP/1.1", "Content-Length: 100")
	cut.send("g\nhalf a li")
	check(t, cut.CloseWrite())
	want(t, cut.answer(), 400, `"events":1,"durable_line":1,"more_may_be_stored":false`)

	wantBody(t, s.Do("POST", events, "h"), `{"events":1}`+"\n")
	wantStrings(t, s.Payloads("c"), "1709287200 a", "1709287201 b", "1709287203 d", "f", "g", "h")
}

func TestADryRunAndAnAppendGoByTheKeepersLimit(t *testing.T) {
	s := start(t, gatewaytest.Options{Sets: []string{"keeper.max_future_secs=7200"}})
	now := time.Now().Unix()
	body := fmt.Sprintf("%d near\n%d far\n%d after\n", now+3600, now+9000, now)
	want(t, s.Do("POST", events+"?time-field=1&dry-run", body), 200, `"events":2`, `"bad_lines":1`, "body:2", "max_future_secs")
	want(t, s.Do("POST", events+"?time-field=1", body), 400, "body:2", `"events":1,"durable_line":1,"more_may_be_stored":false`)
	wantStrings(t, s.Payloads("c"), fmt.Sprint(now+3600, " near"))
}

// Many clients, such as Python's, read nothing until they have sent all.
func TestEarlyFailureReachesAClientThatIsStillSending(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	body := strings.Repeat("no time here\n", 1<<20)
	c := dial(t, s, "POST "+events+"?time-field=1 HTTP/1.1", "Content-Length: "+strconv.Itoa(len(body)))
	c.send(body)
	want(t, c.answer(), 400, "body:1")
}

func TestFailureEndsAQuietUpload(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	c := dial(t, s, "POST "+events+"?time-field=1 HTTP/1.1", "Transfer-Encoding: chunked")
	c.chunk("2200-01-01T00:00:00Z too far ahead\n")
	want(t, c.answer(), 400, "max_future_secs")
}

func TestBatchesOfALoadMayBeSentAgain(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	for _, batch := range [][2]string{{"1", "a\na\n"}, {"3", "b\n"}, {"1", "a\na\n"}, {"2", "a\nb\nc\n"}, {"4294967295", "z\n"}, {"10", "j\n"}, {"010", "j\n"}} {
		want(t, s.Do("POST", events+"?first_line="+batch[0], batch[1], "Idempotency-Key: k"), 200)
	}
	want(t, s.Do("POST", events+"?id=k&first_line=4294967295", "z\nbeyond\n"), 400, "at most 4294967295 lines")
	want(t, s.Do("POST", events+"?id=k&first_line=4294967295&dry-run", "z\nbeyond\n"), 200, "body:2", "at most 4294967295 lines")
	want(t, s.Do("POST", events+"?id=other", "a\n"), 200)
	wantStrings(t, s.Payloads("c"), "a", "a", "b", "c", "j", "z", "a")
}

// An acquire gives out a client id, so events show how many there were.
func TestSmallPostsShareOneAcquire(t *testing.T) {
	s := start(t, gatewaytest.Options{Adjust: func(o *gateway.Options) { o.Sink.Linger = time.Hour }})
	var sent []string
	for i := range 20 {
		sent = append(sent, strconv.Itoa(i))
		want(t, s.Do("POST", events, sent[i]), 200)
	}
	if clients := strings.Count(s.Do("GET", events+"?format=csv", "").Body, ",s,1,"); clients != len(sent) {
		t.Errorf("%d of %d events have the first client id", clients, len(sent))
	}
	wantStrings(t, s.Payloads("c"), sent...)
}

func TestOneRequestsFailureIsNotAnothers(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	var posts sync.WaitGroup
	for i := range 16 {
		posts.Go(func() {
			if i%2 == 0 {
				want(t, s.Do("POST", events+"?time-field=1", "2200-01-01T00:00:00Z"), 400, `"events":0`)
			}
			wantBody(t, s.Do("POST", events, "a\nb\n"), `{"events":2}`+"\n")
		})
	}
	posts.Wait()
	if len(s.Payloads("c")) != 32 {
		t.Errorf("got %q", s.Payloads("c"))
	}
}

// Keepers go on acknowledging for a story until they hear that it is destroyed.
func TestPostAfterAForcedDestroyMakesTheStoryAgain(t *testing.T) {
	s := start(t, gatewaytest.Options{Adjust: func(o *gateway.Options) { o.Sink.Linger = time.Hour }})
	want(t, s.Do("POST", events, "old", "Idempotency-Key: k"), 200)
	check(t, s.Client.DestroyStory(t.Context(), "c", "s", client.DestroyOptions{Force: true}))
	want(t, s.Do("POST", events, "new", "Idempotency-Key: k"), 200)
	wantStrings(t, s.Payloads("c"), "new")
}

func TestIdleStoriesAreReleased(t *testing.T) {
	s := start(t, gatewaytest.Options{Adjust: func(o *gateway.Options) { o.Sink.Linger = 10 * time.Millisecond }})
	want(t, s.Do("POST", events, "a"), 200)
	eventually(t, "a destroy without force", func() bool { return s.Client.DestroyStory(t.Context(), "c", "s", client.DestroyOptions{}) == nil })
}

func TestIdleStoriesAreBounded(t *testing.T) {
	s := start(t, gatewaytest.Options{Adjust: func(o *gateway.Options) { o.Sink.Linger, o.Sink.MaxIdle = time.Hour, 2 }})
	for _, name := range []string{"a", "b", "a", "c"} {
		want(t, s.Do("POST", "/v1/chronicles/c/stories/"+name+"/events", "x"), 200)
	}
	for name, held := range map[string]bool{"a": true, "b": false, "c": true} {
		if err := s.Client.DestroyStory(t.Context(), "c", name, client.DestroyOptions{}); errors.Is(err, client.ErrAcquired) != held {
			t.Errorf("destroying %s: %v", name, err)
		}
	}
}

func TestUploadsAndFollowsOutlastAStrangersTime(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	want(t, s.Do("PUT", story, ""), 201)
	var rests []func()
	for _, http2 := range []bool{false, true} {
		transport := &http.Transport{Protocols: new(http.Protocols)}
		transport.Protocols.SetHTTP1(!http2)
		transport.Protocols.SetUnencryptedHTTP2(http2)
		follow, err := transport.RoundTrip(s.Request("GET", events+"?follow&grep="+strconv.FormatBool(http2), nil))
		check(t, err)
		defer follow.Body.Close()
		followed := bufio.NewReader(follow.Body)
		body, feed := io.Pipe()
		status := make(chan string, 1)
		go func() {
			response, err := transport.RoundTrip(s.Request("POST", events, body))
			if err != nil {
				status <- err.Error()
				return
			}
			defer response.Body.Close()
			status <- response.Status
		}()
		rests = append(rests, func() {
			_, err := fmt.Fprintln(feed, http2)
			check(t, errors.Join(err, feed.Close()))
			if got := <-status; got != "200 OK" {
				t.Fatalf("the upload got %s", got)
			}
			wantLine(t, followed, strconv.FormatBool(http2))
		})
	}
	time.Sleep(gateway.ReadTimeout + 300*time.Millisecond)
	for _, rest := range rests {
		rest()
	}
}

// BenchmarkOneLine appends a line at a time, and waits until it is durable.
func BenchmarkOneLine(b *testing.B) {
	s := gatewaytest.Start(b, gatewaytest.Options{})
	b.Run("HTTP", func(b *testing.B) {
		for b.Loop() {
			want(b, s.Do("POST", events, "a line"), 200)
		}
	})
	b.Run("library", func(b *testing.B) {
		handle, err := s.Client.Acquire(b.Context(), "c", "s")
		for check(b, err); b.Loop(); {
			check(b, handle.Append(b.Context(), []byte("a line")))
		}
	})
}
