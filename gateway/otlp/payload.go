package otlp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// objectStart divides a body from the object with the rest of its record.
const objectStart = "\t{"

// appendPayload appends a record's body as it is, then a tab and a JSON object
// with all else. JSON has no raw tab, so the last tab divides them. A record that
// has nothing else, and no tab of its own, is its body alone.
func appendPayload(b, head []byte, scope, resource object) []byte {
	body, bare := bytes.CutSuffix(head, []byte(objectStart))
	if bare && len(scope)+len(resource) == 0 && !bytes.Contains(body, []byte("\t")) {
		return append(b, body...)
	}
	return append(object(append(b, head...)).join(scope).join(resource), '}')
}

// appendHead appends the part of a payload that comes from the record itself, and leaves the object open.
func appendHead(b []byte, r *logspb.LogRecord) []byte {
	text, plain := r.Body.GetValue().(*commonpb.AnyValue_StringValue)
	if plain {
		b = append(b, text.StringValue...)
	}
	o := object(append(b, objectStart...))
	if !plain && r.Body.GetValue() != nil {
		o = appendValue(o.key("body"), r.Body)
	}
	o = o.text("severity", r.SeverityText).number("severity_number", int64(r.SeverityNumber)).text("event_name", r.EventName)
	o = o.attributes("attributes", r.Attributes).number("dropped_attributes", int64(r.DroppedAttributesCount))
	o = o.text("trace_id", hex.EncodeToString(r.TraceId)).text("span_id", hex.EncodeToString(r.SpanId)).number("flags", int64(r.Flags))
	if observed := r.ObservedTimeUnixNano; observed != 0 && observed != timeOf(r) {
		o = o.text("observed_time", nanosToTime(observed).Format(time.RFC3339Nano))
	}
	return o
}

// timeOf returns 0 for a record without any time.
func timeOf(r *logspb.LogRecord) uint64 { return cmp.Or(r.TimeUnixNano, r.ObservedTimeUnixNano) }

const nanosPerSecond = uint64(time.Second)

func nanosToTime(n uint64) time.Time {
	return time.Unix(int64(n/nanosPerSecond), int64(n%nanosPerSecond)).UTC()
}

// resourceFields leaves out the attributes that the event's place already tells.
func resourceFields(r *logspb.ResourceLogs, told []*commonpb.KeyValue) (o object) {
	rest := slices.DeleteFunc(slices.Clone(r.Resource.GetAttributes()), func(a *commonpb.KeyValue) bool { return slices.Contains(told, a) })
	return o.attributes("resource", rest).
		number("resource_dropped_attributes", int64(r.Resource.GetDroppedAttributesCount())).text("resource_schema_url", r.SchemaUrl)
}

func scopeFields(s *logspb.ScopeLogs) (o object) {
	return o.text("scope", s.Scope.GetName()).text("scope_version", s.Scope.GetVersion()).attributes("scope_attributes", s.Scope.GetAttributes()).
		number("scope_dropped_attributes", int64(s.Scope.GetDroppedAttributesCount())).text("scope_schema_url", s.SchemaUrl)
}

// An object is a JSON object in the making. Its methods leave out what is zero.
// A map and encoding/json would lose the order of attributes, and refuse NaN.
type object []byte

func (o object) comma() object {
	if len(o) == 0 || o[len(o)-1] == '{' {
		return o
	}
	return append(o, ',')
}

// join adds the fields of another object that has no braces.
func (o object) join(fields object) object {
	if len(fields) == 0 {
		return o
	}
	return append(o.comma(), fields...)
}

func (o object) key(name string) object { return append(lines.AppendJSONString(o.comma(), name), ':') }

func (o object) text(name, value string) object {
	if value == "" {
		return o
	}
	return lines.AppendJSONString(o.key(name), value)
}

func (o object) number(name string, value int64) object {
	if value == 0 {
		return o
	}
	return strconv.AppendInt(o.key(name), value, 10)
}

func (o object) attributes(name string, all []*commonpb.KeyValue) object {
	if len(all) == 0 {
		return o
	}
	return appendMap(o.key(name), all)
}

func appendMap(b []byte, all []*commonpb.KeyValue) []byte {
	o := object(append(b, '{'))
	for _, a := range all {
		o = appendValue(o.key(a.GetKey()), a.GetValue())
	}
	return append(o, '}')
}

// appendValue recurses no deeper than maxDepth, since decoding refuses a deeper value.
func appendValue(b []byte, value *commonpb.AnyValue) []byte {
	switch v := value.GetValue().(type) {
	case *commonpb.AnyValue_StringValue:
		return lines.AppendJSONString(b, v.StringValue)
	case *commonpb.AnyValue_BoolValue:
		return strconv.AppendBool(b, v.BoolValue)
	case *commonpb.AnyValue_IntValue:
		return strconv.AppendInt(b, v.IntValue, 10)
	case *commonpb.AnyValue_DoubleValue:
		return appendDouble(b, v.DoubleValue)
	case *commonpb.AnyValue_BytesValue:
		return append(base64.StdEncoding.AppendEncode(append(b, '"'), v.BytesValue), '"')
	case *commonpb.AnyValue_KvlistValue:
		return appendMap(b, v.KvlistValue.GetValues())
	case *commonpb.AnyValue_ArrayValue:
		b = append(b, '[')
		for i, element := range v.ArrayValue.GetValues() {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendValue(b, element)
		}
		return append(b, ']')
	default:
		return append(b, "null"...)
	}
}

// appendDouble spells what JSON has no number for as protobuf's JSON does.
func appendDouble(b []byte, x float64) []byte {
	switch {
	case math.IsNaN(x):
		return append(b, `"NaN"`...)
	case math.IsInf(x, 1):
		return append(b, `"Infinity"`...)
	case math.IsInf(x, -1):
		return append(b, `"-Infinity"`...)
	default:
		return strconv.AppendFloat(b, x, 'g', -1, 64)
	}
}
