package main

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	otellog "go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/tidemark-log/tidemark/client"
)

// manualExporter returns the SDK's exporter, and the service's name, as the manual's variables
// have them. It hands them over as options, since the environment is shared by all tests.
func manualExporter(s *sandbox, addr string, compression otlploghttp.Compression) (*otlploghttp.Exporter, string) {
	script := manualBlock(s.t, "otlp.md", "OTEL_SERVICE_NAME", defaultHTTP, addr) +
		"printenv OTEL_EXPORTER_OTLP_LOGS_ENDPOINT OTEL_EXPORTER_OTLP_LOGS_HEADERS OTEL_SERVICE_NAME"
	variables := strings.Fields(s.startTool("sh", "-ec", script).exits(0).stdout.String())
	header, err := url.PathUnescape(variables[1])
	check(s.t, err)
	key, value, _ := strings.Cut(header, "=")
	exporter, err := otlploghttp.New(s.t.Context(), otlploghttp.WithEndpointURL(variables[0]), otlploghttp.WithTimeout(hangLimit),
		otlploghttp.WithHeaders(map[string]string{key: value}), otlploghttp.WithCompression(compression))
	check(s.t, err)
	return exporter, variables[2]
}

func TestOpenTelemetrySDKSendsALog(t *testing.T) {
	withLogs(t, func(t *testing.T, lines []string) {
		s := newSandbox(t)
		server := s.serve()
		gateway := s.start("gateway", "--join", s.server, "--listen", anyPort)
		first := time.Date(2024, 3, 15, 10, 0, 0, 1, time.UTC)
		send := func(daemon *child, compression otlploghttp.Compression, from, to int) {
			exporter, service := manualExporter(s, daemon.fact("HTTP"), compression)
			provider := sdklog.NewLoggerProvider(
				sdklog.WithProcessor(sdklog.NewBatchProcessor(exporter, sdklog.WithExportTimeout(hangLimit))),
				sdklog.WithResource(resource.NewSchemaless(attribute.String("service.name", service), attribute.String("host.name", "node7"))))
			for i := from; i < to; i++ {
				var r otellog.Record
				r.SetTimestamp(first.Add(time.Duration(i/3) * time.Second))
				r.SetBody(attribute.StringValue(lines[i]))
				r.AddAttributes(attribute.Int("line", i))
				provider.Logger("monitor").Emit(t.Context(), r)
			}
			check(t, provider.Shutdown(t.Context()))
		}
		send(server, otlploghttp.NoCompression, 0, 300)
		send(gateway, otlploghttp.GzipCompression, 300, len(lines))
		server.kill() // an answer meant durable
		s.serve()

		var bodies []string
		replay := s.connect().Replay(t.Context(), client.Query{Chronicle: "otlp", Stories: []string{"fans"}})
		for e := range replay.All() {
			var rest struct {
				Attributes struct{ Line int }
				Resource   map[string]string
			}
			body, fields, _ := strings.Cut(string(e.Data), "\t")
			check(t, json.Unmarshal([]byte(fields), &rest))
			if i := len(bodies); rest.Attributes.Line != i || rest.Resource["host.name"] != "node7" || !e.Time.Equal(first.Add(time.Duration(i/3)*time.Second)) {
				t.Fatalf("event %d is %q at %v", i, e.Data, e.Time)
			}
			bodies = append(bodies, body)
		}
		check(t, replay.Err())
		sameLines(t, "the bodies", strings.Join(bodies, "\n"), strings.Join(lines, "\n"))
	})
}

func TestOTLPManualsPlainLogKeepsStackFrames(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	exporter, service := manualExporter(s, s.serve().fact("HTTP"), otlploghttp.NoCompression)
	provider := sdklog.NewLoggerProvider(sdklog.WithProcessor(sdklog.NewBatchProcessor(exporter, sdklog.WithExportTimeout(hangLimit))),
		sdklog.WithResource(resource.NewSchemaless(attribute.String("service.name", service))))
	bodies := []string{"java.io.IOException: fan\n\tat Fans.spin(Fans.java:9)\n\tat Fans.main(Fans.java:3)", "rpm\t{\"fan\":3}", "plain"}
	for _, scope := range []string{"monitor", ""} { // Without a scope there is nothing for the object.
		for _, body := range bodies {
			var r otellog.Record
			r.SetBody(attribute.StringValue(body))
			provider.Logger(scope).Emit(t.Context(), r)
		}
	}
	check(t, provider.Shutdown(t.Context()))
	got := s.startTool("sh", "-ec", manualBlock(t, "otlp.md", "tidemark replay")).exits(0).stdout.String()
	sameLines(t, "the plain log", got, strings.Repeat(strings.Join(bodies, "\n")+"\n", 2))
}
