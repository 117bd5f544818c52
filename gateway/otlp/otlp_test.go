package otlp

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/prometheus/client_golang/prometheus"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/internal/ingest/sink"
	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
)

const (
	asJSON     = "Content-Type: application/json"
	asProtobuf = "Content-Type: application/x-protobuf"
	zstded     = "Content-Encoding: zstd"
	gzipped    = "Content-Encoding: gzip"
)

type server struct {
	*gatewaytest.Server
	t *testing.T
}

func serve(t *testing.T) server {
	t.Parallel()
	return server{gatewaytest.Start(t, gatewaytest.Options{Mount: func(g *gateway.Gateway) { Mount(g, prometheus.NewRegistry()) }}), t}
}

// post decodes the answer by its own Content-Type, which must be the request's if that is JSON.
func (s server) post(body string, status int, into proto.Message, headers ...string) gatewaytest.Answer {
	s.t.Helper()
	a := s.Do(http.MethodPost, "/v1/logs", body, headers...)
	unmarshal, want := proto.Unmarshal, asProtobuf
	if strings.HasPrefix(headers[0], asJSON) {
		unmarshal, want = protojson.Unmarshal, asJSON
	}
	if err := unmarshal([]byte(a.Body), into); err != nil || a.Status != status || "Content-Type: "+a.Header.Get("Content-Type") != want {
		s.t.Fatalf("%.60q: got %d %v %q (%v), want %d", body, a.Status, a.Header, a.Body, err, status)
	}
	return a
}

func (s server) accepts(body string, headers ...string) *collectorpb.ExportLogsPartialSuccess {
	s.t.Helper()
	var response collectorpb.ExportLogsServiceResponse
	s.post(body, http.StatusOK, &response, headers...)
	return response.PartialSuccess
}

func (s server) refuses(body string, status int, phrase string, headers ...string) gatewaytest.Answer {
	s.t.Helper()
	var answer statuspb.Status
	a := s.post(body, status, &answer, headers...)
	if !strings.Contains(answer.Message, phrase) {
		s.t.Errorf("%.60q: the message is %q, want %q in it", body, answer.Message, phrase)
	}
	return a
}

func (s server) wantStory(chronicle, story string, want ...string) {
	s.t.Helper()
	if got := s.Payloads(chronicle, story); !slices.Equal(got, want) {
		s.t.Errorf("%s/%s has\n%q, want\n%q", chronicle, story, got, want)
	}
}

// attributes takes key=value for each.
func attributes(pairs ...string) string {
	for i, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		pairs[i] = fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, key, value)
	}
	return `"attributes":[` + strings.Join(pairs, ",") + "]"
}

func resource(pairs string, records ...string) string {
	return fmt.Sprintf(`{"resource":{%s},"scopeLogs":[{"logRecords":[%s]}]}`, attributes(strings.Fields(pairs)...), strings.Join(records, ","))
}

func logs(resources ...string) string {
	return `{"resourceLogs":[` + strings.Join(resources, ",") + "]}"
}

func logRecord(body string, more ...string) string {
	return fmt.Sprintf(`{%s}`, strings.Join(append(more, fmt.Sprintf(`"body":{"stringValue":%q}`, body)), ","))
}

func toProtobuf(t testing.TB, text string) string {
	var r collectorpb.ExportLogsServiceRequest
	if err := (jsonEncoding{}).unmarshal([]byte(text), &r); err != nil {
		t.Fatal(err)
	}
	body, err := proto.Marshal(&r)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func compress(text string) string {
	var b bytes.Buffer
	w, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

// compressZstd makes a frame that does not say its size, as a sender that streams does.
func compressZstd(text string, windowBytes int) string {
	var b bytes.Buffer
	w, _ := zstd.NewWriter(&b, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(windowBytes), zstd.WithEncoderConcurrency(1))
	_, _ = io.WriteString(w, text)
	_ = w.Flush()
	_ = w.Close()
	return b.String()
}

const everyField = `{"resourceLogs":[{"schemaUrl":"r","fromTheFuture":[1],
	"resource":{"droppedAttributesCount":3,"attributes":[
		{"key":"host.name","value":{"stringValue":"n7"}},{"key":"service.name","value":{"stringValue":"fans"}}]},
	"scopeLogs":[{"schemaUrl":"s","scope":{"name":"lib","version":"1","droppedAttributesCount":2,"attributes":[{"key":"k","value":{}}]},
	"logRecords":[{"timeUnixNano":"1700000000000000001","observedTimeUnixNano":1700000000500000000,"severityNumber":13,"severityText":"WARN",
		"traceId":"00FF10203040506070809a0b0c0d0e0f","spanId":"0123456789abcdef","flags":1,"eventName":"stall","droppedAttributesCount":1,
		"body":{"stringValue":"fan \"3\"\tstopped"},"attributes":[
		{"key":"i","value":{"intValue":"-9007199254740993"}},{"key":"a\tb","value":{"stringValue":"{\n"}},{"key":"b","value":{"bytesValue":"AP8="}},
		{"key":"l","value":{"arrayValue":{"values":[{"boolValue":false},{"doubleValue":0.5},{"doubleValue":"NaN"},{"doubleValue":"-Infinity"}]}}},
		{"key":"m","value":{"kvlistValue":{"values":[{"key":"e","value":{"kvlistValue":{}}},{"key":"z","value":{"intValue":0}}]}}}]}]}]}]}`

func TestEveryFieldIsKeptInEitherEncoding(t *testing.T) {
	s := serve(t)
	want := "fan \"3\"\tstopped\t" + `{"severity":"WARN","severity_number":13,"event_name":"stall","attributes":{"i":-9007199254740993,"a\tb":"{\n",` +
		`"b":"AP8=","l":[false,0.5,"NaN","-Infinity"],"m":{"e":{},"z":0}},"dropped_attributes":1,"trace_id":"00ff10203040506070809a0b0c0d0e0f",` +
		`"span_id":"0123456789abcdef","flags":1,"observed_time":"2023-11-14T22:13:20.5Z","scope":"lib","scope_version":"1","scope_attributes":{"k":null},` +
		`"scope_dropped_attributes":2,"scope_schema_url":"s","resource":{"host.name":"n7"},"resource_dropped_attributes":3,"resource_schema_url":"r"}`
	binary := toProtobuf(t, everyField)
	for _, partial := range []*collectorpb.ExportLogsPartialSuccess{
		s.accepts(everyField, asJSON+"; charset=utf-8"), s.accepts(compress(everyField), asJSON, gzipped),
		s.accepts(binary, asProtobuf), s.accepts(compress(binary), asProtobuf, gzipped),
		s.accepts(compressZstd(everyField, 1<<10), asJSON, zstded), s.accepts(compressZstd(binary, 8<<20), asProtobuf, zstded),
		s.accepts("\uFEFF{}", asJSON), s.accepts("", asProtobuf),
	} {
		if partial != nil {
			t.Errorf("got %v", partial)
		}
	}
	s.wantStory("otlp", "fans", want, want) // The same body in another compression is a retry.
}

func TestPlacesTimesAndPlainBodies(t *testing.T) {
	s, began := serve(t), time.Now()
	s.accepts(logs(
		resource("", logRecord("now"), logRecord("second", `"observedTimeUnixNano":2`), logRecord("first", `"timeUnixNano":1`)),
		resource("host.name=n7", logRecord("a\tb"), `{"body":{"intValue":7}}`, "{}"),
		resource("tidemark.chronicle=c tidemark.story=s service.name=fans", logRecord("a")),
		resource("service.name=empty"),
		resource("host.name=n7", logRecord("last")),
	), asJSON)
	s.wantStory("otlp", "unknown_service", "first", "second", "now")
	s.wantStory("otlp", "n7", "a\tb\t{}", "\t"+`{"body":7}`, "", "last")
	s.wantStory("c", "s", "a\t"+`{"resource":{"service.name":"fans"}}`)
	if stories, err := s.Client.Stories(t.Context(), "otlp"); len(stories) != 2 {
		t.Errorf("the stories are %q (%v)", stories, err)
	}
	for e := range s.Client.Replay(t.Context(), client.Query{Chronicle: "otlp"}).All() {
		if want := map[string]int64{"first": 1, "second": 2}[string(e.Data)]; e.Time.UnixNano() != want && (want != 0 || e.Time.Before(began)) {
			t.Errorf("%q has the time %v", e.Data, e.Time)
		}
	}
}

func TestPartialSuccessCountsWhatNoRetryWouldStore(t *testing.T) {
	s := serve(t)
	token := "Authorization: Bearer " + s.Mint(client.Write, "otlp")
	at := func(nanos uint64) string { return fmt.Sprintf(`"timeUnixNano":"%d"`, nanos) }
	foreign := resource("tidemark.chronicle=other", logRecord("x"), logRecord("y"))
	partial := s.accepts(logs(
		resource("service.name=s", logRecord("a"), logRecord("ahead", at(uint64(time.Now().Add(time.Hour).UnixNano()))), logRecord("b")),
		resource("service.name="+strings.Repeat("n", 300), logRecord("x")),
		foreign,
	), asJSON, token)
	if partial.GetRejectedLogRecords() != 4 || !strings.Contains(partial.ErrorMessage, `"otlp"/"s": the event's time is beyond`) {
		t.Errorf("got %v", partial)
	}
	if partial := s.accepts(logs(resource("service.name=s", logRecord("x", at(math.MaxUint64)), logRecord("c"))), asJSON); partial.GetRejectedLogRecords() != 1 {
		t.Errorf("got %v", partial)
	}
	s.wantStory("otlp", "s", "a", "b", "c")
	s.refuses(logs(foreign), http.StatusForbidden, `"other"`, asJSON, token)
}

func TestARecordOlderThanTheRetentionIsRejected(t *testing.T) {
	s := serve(t)
	if err := s.Client.CreateChronicleWith(t.Context(), "otlp", client.CreateOptions{Retention: &client.Retention{Age: time.Hour}}); err != nil {
		t.Fatal(err)
	}
	partial := s.accepts(logs(resource("service.name=s", logRecord("a"), logRecord("old", `"timeUnixNano":"1"`), logRecord("b"))), asJSON)
	if partial.GetRejectedLogRecords() != 1 || !strings.Contains(partial.ErrorMessage, "retention") {
		t.Errorf("got %v", partial)
	}
	s.wantStory("otlp", "s", "a", "b")
}

func TestARecordWithAUIDIsStoredOnceInAnyBatch(t *testing.T) {
	s := serve(t)
	// These two have one CRC-32.
	one, two := logRecord("x", `"timeUnixNano":1`, attributes(uidAttribute+"=plumless")), logRecord("x", `"timeUnixNano":1`, attributes(uidAttribute+"=buckeroo"))
	plain := logRecord("plain", `"timeUnixNano":2`)
	s.accepts(logs(resource("service.name=s", one, two, plain)), asJSON)
	if err := s.Client.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.accepts(toProtobuf(t, logs(resource("service.name=s", plain, two, two, one))), asProtobuf, "Authorization: Bearer "+s.Mint(client.Write))
	s.wantStory("otlp", "s", "x\t"+`{"attributes":{"log.record.uid":"buckeroo"}}`, "x\t"+`{"attributes":{"log.record.uid":"plumless"}}`, "plain", "plain")
}

func nested(inner []byte, fields ...protowire.Number) string {
	for _, field := range slices.Backward(fields) {
		inner = protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), inner)
	}
	return string(inner)
}

func TestRefusalsAreStatusMessagesAndStoreNothing(t *testing.T) {
	s, good := serve(t), logs(resource("", logRecord("a")))
	s.refuses(good, http.StatusUnauthorized, "send a token", asJSON, "Authorization: ")
	s.refuses(good, http.StatusUnauthorized, "was refused", asProtobuf, "Authorization: Bearer wrong")
	s.refuses(good, http.StatusUnsupportedMediaType, "application/json", "Content-Type: text/plain")
	s.refuses(good, http.StatusUnsupportedMediaType, "gzip, zstd", asJSON, "Content-Encoding: br")
	for phrase, bad := range map[string][]string{
		"unexpected":       {good[:len(good)-1], asJSON},
		"wire-format":      {"\x0a\x05\xff", asProtobuf},
		"gzip":             {good, asJSON, gzipped},
		"cannot be read":   {compress(good)[:40], asJSON, gzipped},
		"is zstd, but":     {good, asJSON, zstded},
		"over 8 MiB":       {compressZstd(good, 16<<20), asJSON, zstded},
		"unexpected EOF":   {compressZstd(good, 1<<10)[:40], asJSON, zstded},
		"is no object":     {"[]", asJSON},
		"no list of":       {`{"resourceLogs":["{}"]}`, asJSON},
		"timeUnixNano":     {logs(resource("", logRecord("a", `"timeUnixNano":"soon"`))), asJSON},
		"recursion depth":  {nested(nil, append([]protowire.Number{1, 2, 2, 5}, slices.Repeat([]protowire.Number{5, 1}, maxDepth)...)...), asProtobuf},
		"application/json": {"\xff\xfe", asJSON},
	} {
		s.refuses(bad[0], http.StatusBadRequest, phrase, bad[1:]...)
	}
	var places []string
	for i := range maxStories + 1 {
		places = append(places, resource(fmt.Sprint("host.name=n", i), "{}"))
	}
	for phrase, large := range map[string][]string{
		"64 MiB":             {strings.Repeat(compressZstd(strings.Repeat(" ", 1<<20), 1<<20), 1000), asJSON, zstded},
		"1000000 records":    {nested(bytes.Repeat([]byte(nested(nil, 2)), maxParts), 1, 2), asProtobuf},
		"1000000 attributes": {nested(bytes.Repeat([]byte(nested(nil, 6)), maxPartMessages), 1, 2, 2), asProtobuf},
		"and values":         {logs(resource("", `{"attributes":[`+strings.Repeat("{},", maxPartMessages)+"{}]}")), asJSON},
		"2500 stories":       {logs(places...), asJSON},
		"is over 1 GiB":      {logs(resource("k="+strings.Repeat("v", 1<<18), strings.Repeat("{},", 1<<12)+"{}")), asJSON},
	} {
		s.refuses(large[0], http.StatusRequestEntityTooLarge, phrase, large[1:]...)
	}
	if chronicles, err := s.Client.Chronicles(t.Context()); len(chronicles) > 0 || err != nil {
		t.Errorf("the chronicles are %q (%v)", chronicles, err)
	}
}

func TestWhatMayPassIsToBeRetried(t *testing.T) {
	t.Parallel()
	rc := newReceiver(prometheus.NewRegistry())
	s := server{gatewaytest.Start(t, gatewaytest.Options{Mount: rc.mount}), t}
	good := logs(resource("", logRecord("a")))
	if err := rc.stories.Acquire(t.Context(), maxStories); err != nil {
		t.Fatal(err)
	}
	busy := s.refuses(good, http.StatusTooManyRequests, "try again", asJSON)
	rc.stories.Release(maxStories)
	hogged := make(chan struct{})
	s.Gateway.Handle("POST /hog", func(w http.ResponseWriter, _ *http.Request, _ *gateway.Caller) error {
		err := gateway.RoomOf(w).Take(1<<30, time.Minute)
		hogged <- struct{}{}
		<-hogged
		return err
	})
	go func() { s.Do("POST", "/hog", ""); close(hogged) }()
	<-hogged
	s.refuses(good, http.StatusTooManyRequests, "serve.memory_cap_mb", asJSON)
	hogged <- struct{}{}
	<-hogged
	s.accepts(good, asJSON)
	s.wantStory("otlp", "unknown_service", "a")

	s.Gateway.Close()
	stopping := s.refuses(good, http.StatusServiceUnavailable, "try again", asJSON)
	if busy.Header.Get("Retry-After") == "" || stopping.Header.Get("Retry-After") == "" {
		t.Errorf("the headers are %v and %v", busy.Header, stopping.Header)
	}
	if !rc.stories.TryAcquire(maxStories) {
		t.Error("a request has kept its share")
	}
}

func TestARequestWithAStoryThatWaitsForItsRateIsRefusedWhole(t *testing.T) {
	s, long := serve(t), strings.Repeat("x", 10_000)
	s.LimitStories("otlp", 10)
	s.accepts(logs(resource("", logRecord(long))), asJSON)
	s.Do(http.MethodPost, "/v1/chronicles/otlp/stories/unknown_service/events?retry-for=1s", "waits")
	both := logs(resource("", logRecord("a")), resource("service.name=quiet", logRecord("b")))
	if a := s.refuses(both, http.StatusTooManyRequests, "tidemark limit", asJSON); a.Header.Get("Retry-After") == "" {
		t.Errorf("the header is %v", a.Header)
	}
	s.accepts(logs(resource("service.name=quiet", logRecord("c"))), asJSON)
	s.wantStory("otlp", "quiet", "c")
}

// lossyConn discards what is written once there is an outage.
type lossyConn struct {
	net.Conn
	outage *atomic.Bool
}

func (c lossyConn) Write(p []byte) (int, error) {
	if c.outage.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestARequestThatIsGivenUpInAnOutageFreesItsShare(t *testing.T) {
	t.Parallel()
	var s server
	var outage atomic.Bool
	rc := newReceiver(prometheus.NewRegistry())
	dial := func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := s.Dial(ctx, addr)
		return lossyConn{conn, &outage}, err
	}
	s = server{gatewaytest.Start(t, gatewaytest.Options{Mount: rc.mount, Adjust: func(o *gateway.Options) {
		o.Sink = sink.Options{Linger: time.Hour, Trust: time.Hour, Patience: time.Second}
		o.Connect = func(ctx context.Context, token string) (*client.Client, error) {
			return client.Connect(ctx, client.Options{Servers: []string{"local:0"}, Token: token, RetryFor: time.Hour, Dial: dial})
		}
	}}), t}
	var places []string
	for i := range sink.StoriesAtOnce {
		places = append(places, resource(fmt.Sprint("host.name=n", i), logRecord("a")))
	}
	s.accepts(logs(places...), asJSON)
	outage.Store(true)
	impatient := http.Client{Timeout: 500 * time.Millisecond}
	if response, err := impatient.Do(s.Request(http.MethodPost, "/v1/logs", strings.NewReader(logs(places...)), asJSON)); err == nil {
		t.Errorf("in an outage the answer is %s", response.Status)
		_ = response.Body.Close()
	}
	ctx, cancel := context.WithTimeout(t.Context(), sink.StoriesAtOnce*time.Second/2)
	defer cancel()
	if rc.stories.Acquire(ctx, maxStories) != nil {
		t.Error("the request waits for its stories one after another")
	}
}
