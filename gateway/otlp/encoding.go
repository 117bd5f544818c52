package otlp

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxDepth bounds the nesting of messages. A map within a map takes three.
const maxDepth = 200

const traceIDBytes, spanIDBytes = 16, 8

type request = collectorpb.ExportLogsServiceRequest

// An encoding is a form in which requests come and are answered.
type encoding struct {
	mediaType string
	// count returns at least the number of messages that unmarshal would make.
	// Two bytes can ask for a message, so a body's size says little of its cost.
	count     func(body []byte) int
	unmarshal func(body []byte, into *request) error
	marshal   func(proto.Message) ([]byte, error)
}

var (
	protobufEncoding = &encoding{
		mediaType: "application/x-protobuf",
		count:     func(body []byte) int { return countMessages(body, new(request).ProtoReflect().Descriptor(), maxDepth) },
		unmarshal: func(body []byte, into *request) error {
			return proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxDepth}.Unmarshal(body, into)
		},
		marshal: proto.Marshal,
	}
	jsonEncoding = &encoding{mediaType: "application/json", count: countObjects, unmarshal: unmarshalJSON, marshal: protojson.Marshal}
)

// countMessages stops where the body is malformed or too deep, as decoding will.
func countMessages(body []byte, of protoreflect.MessageDescriptor, depth int) int {
	count := 1
	for len(body) > 0 && depth > 0 {
		number, kind, tagSize := protowire.ConsumeTag(body)
		if tagSize < 0 {
			break
		}
		size := protowire.ConsumeFieldValue(number, kind, body[tagSize:])
		if size < 0 {
			break
		}
		switch field := of.Fields().ByNumber(number); {
		case field == nil || kind != protowire.BytesType:
		case field.Message() != nil:
			inner, _ := protowire.ConsumeBytes(body[tagSize:])
			count += countMessages(inner, field.Message(), depth-1)
		case field.IsList():
			count++
		}
		body = body[tagSize+size:]
	}
	return count
}

func countObjects(body []byte) (count int) {
	inString := false
	for i := 0; i < len(body); i++ {
		switch b := body[i]; {
		case b == '"':
			inString = !inString
		case b == '\\':
			i++
		case b == '{' && !inString:
			count++
		}
	}
	return count
}

func unmarshalJSON(body []byte, into *request) (err error) {
	body = bytes.TrimPrefix(body, []byte("\uFEFF")) // Some editors save this mark.
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxDepth}).Unmarshal(body, into); err != nil {
		return err
	}
	for _, resource := range into.ResourceLogs {
		for _, scope := range resource.ScopeLogs {
			for _, r := range scope.LogRecords {
				r.TraceId, err = fromHex(r.TraceId, traceIDBytes)
				if err != nil {
					return fmt.Errorf("traceId: %w", err)
				}
				r.SpanId, err = fromHex(r.SpanId, spanIDBytes)
				if err != nil {
					return fmt.Errorf("spanId: %w", err)
				}
			}
		}
	}
	return nil
}

// fromHex corrects an id that protojson took for base64, where OTLP has hex. The
// 32 or 16 digits are whole groups of four, so encoding them again gives them back.
func fromHex(misread []byte, size int) ([]byte, error) {
	id, err := hex.DecodeString(base64.StdEncoding.EncodeToString(misread))
	if err != nil || len(id) != size && len(id) != 0 {
		return nil, fmt.Errorf("an id must be %d hexadecimal digits", 2*size)
	}
	return id, nil
}
