package otlp

import (
	"mime"
	"net/http"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tidemark-log/tidemark/gateway"
)

// maxDepth bounds the nesting of messages. A map within a map takes three.
const maxDepth = 200

// An encoding is a form in which requests come and are answered.
type encoding interface {
	mediaType() string
	// open returns the message that a request's body has.
	open(body []byte) ([]byte, error)
	// split calls element for each message in a list, and returns the other fields. It decodes neither.
	split(message []byte, list protoreflect.FieldDescriptor, element func([]byte) error) (rest []byte, _ error)
	// count returns at least the number of messages that unmarshal would make.
	// Two bytes can ask for a message, so a message's size says little of its cost.
	count(message []byte, of protoreflect.MessageDescriptor) int
	// unmarshal also takes text that is not UTF-8, since logs have such text and exporters pass it on.
	unmarshal(message []byte, into proto.Message) error
	marshal(proto.Message) ([]byte, error)
}

// encodingOf returns protobuf with its error, for the answer.
func encodingOf(r *http.Request) (encoding, error) {
	switch mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType {
	case protobufType:
		return protobufEncoding{}, nil
	case jsonType:
		return jsonEncoding{}, nil
	default:
		return protobufEncoding{}, gateway.Errorf(http.StatusUnsupportedMediaType, "the Content-Type is %q; send %s or %s", mediaType, protobufType, jsonType)
	}
}
