// Package otlp takes OpenTelemetry's logs over OTLP/HTTP, as a route of the gateway.
// docs/guides/otlp.md says how records become events.
//
// This package is implementation and may change.
package otlp

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"golang.org/x/sync/semaphore"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/gateway"
)

var errNoRoom = gateway.Errorf(http.StatusTooManyRequests, "other requests have all the stories that OTLP may hold; try again")

type receiver struct {
	// lastIndex counts the records whose keys must be new. It starts at random, to differ from that of other gateways.
	lastIndex        atomic.Uint32
	stories          *semaphore.Weighted
	stored, rejected prometheus.Counter
}

// Mount adds POST /v1/logs to a gateway.
func Mount(g *gateway.Gateway, metrics prometheus.Registerer) { newReceiver(metrics).mount(g) }

func (rc *receiver) mount(g *gateway.Gateway) { g.HandleWith("POST /v1/logs", rc.export, refuse) }

func newReceiver(metrics prometheus.Registerer) *receiver {
	records := promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "tidemark_otlp_records_total", Help: "Log records of the requests that were answered with success or partial success.",
	}, []string{"outcome"})
	rc := &receiver{
		stories: semaphore.NewWeighted(maxStories),
		stored:  records.WithLabelValues("stored"), rejected: records.WithLabelValues("rejected"),
	}
	rc.lastIndex.Store(rand.Uint32())
	return rc
}

func (rc *receiver) export(w http.ResponseWriter, r *http.Request, c *gateway.Caller) error {
	e, err := encodingOf(r)
	if err != nil {
		return err
	}
	logs, err := decode(r, e, gateway.RoomOf(w))
	if err != nil {
		return err
	}
	batches, err := rc.sortByStory(logs)
	if err != nil {
		return err
	}
	// A request does not wait for its share of the stories, since an exporter that is refused tries again.
	if !rc.stories.TryAcquire(int64(len(batches))) {
		return errNoRoom
	}
	defer rc.stories.Release(int64(len(batches)))
	result, err := c.Sink.AppendAll(r.Context(), batches)
	switch {
	case errors.Is(err, client.ErrRateLimited):
		return err
	case err != nil: // Even a story that was destroyed meanwhile is made again by the next try.
		return gateway.Errorf(http.StatusServiceUnavailable, "%w", err)
	case result.Stored == 0 && errors.Is(result.Reason, client.ErrNotAuthorized):
		return result.Reason
	}
	result.Rejected, result.Reason = result.Rejected+logs.unreadable, cmp.Or(result.Reason, logs.reason)
	rc.stored.Add(float64(result.Stored))
	rc.rejected.Add(float64(result.Rejected))
	response := &collectorpb.ExportLogsServiceResponse{}
	if result.Rejected > 0 {
		response.PartialSuccess = &collectorpb.ExportLogsPartialSuccess{RejectedLogRecords: int64(result.Rejected), ErrorMessage: textOf(result.Reason)}
	}
	answer(w, e, http.StatusOK, response)
	return nil
}

// refuse answers with a Status message, in the request's encoding.
func refuse(w http.ResponseWriter, r *http.Request, status int, err error) {
	e, _ := encodingOf(r)
	answer(w, e, status, &statuspb.Status{Message: textOf(err)})
}

// textOf returns what a protobuf string can contain.
func textOf(err error) string { return strings.ToValidUTF8(err.Error(), "\uFFFD") }

func answer(w http.ResponseWriter, e encoding, status int, message proto.Message) {
	body, err := e.marshal(message)
	if err != nil {
		panic(err) // The message has only numbers and valid text.
	}
	w.Header().Set("Content-Type", e.mediaType())
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // A caller that has left needs no answer.
}
