package wire

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
)

// described is what Describe needs to know of a method.
type described struct {
	name           string
	request, reply func() proto.Message
}

var methods = map[uint32]described{}

func define[Q, R any](number uint32, name string) rpc.Method[Q, R] {
	if _, taken := methods[number]; taken {
		panic("wire: two methods have the number of " + name)
	}
	methods[number] = described{
		name:    name,
		request: func() proto.Message { return message(new(Q)) },
		reply:   func() proto.Message { return message(new(R)) },
	}
	return rpc.Method[Q, R]{Number: number, Name: name, Codec: protobuf{}}
}

func message(pointer any) proto.Message { return pointer.(proto.Message) }

// Marshal encodes m, always to the same bytes. Its strings must be UTF-8.
func Marshal(m proto.Message) []byte { return m.(codec).appendTo(make([]byte, 0, 64)) }

// Unmarshal decodes a message of type T.
func Unmarshal[T any](data []byte) (*T, error) {
	m := new(T)
	if err := decode(proto.UnmarshalOptions{}, data, m); err != nil {
		return nil, err
	}
	return m, nil
}

func decode(o proto.UnmarshalOptions, data []byte, m any) error {
	if m.(codec).decode(data) {
		return nil
	}
	if err := o.Unmarshal(data, message(m)); err != nil {
		return errs.New(errs.ProtocolMismatch, "cannot decode %T: %w", m, err)
	}
	return nil
}

// protobuf implements rpc.Codec.
type protobuf struct{}

func (protobuf) Append(b []byte, m any) []byte { return m.(codec).appendTo(b) }

// DecodeRequest drops unknown fields, since parts of requests get stored, and nothing checks the size of what it does not know.
func (protobuf) DecodeRequest(data []byte, m any) error {
	return decode(proto.UnmarshalOptions{DiscardUnknown: true}, data, m)
}

func (protobuf) DecodeReply(data []byte, m any) error {
	return decode(proto.UnmarshalOptions{}, data, m)
}

// Text makes any text fit for a message's string field.
func Text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// Describe renders a frame as one line, for traces.
func Describe(f env.Frame) string {
	var envelope rpc.Envelope
	if err := envelope.Open(f.Head); err != nil {
		return err.Error()
	}
	method, ok := methods[envelope.Method&^rpc.ReplyBit]
	if !ok {
		return fmt.Sprintf("unknown method %d", envelope.Method)
	}
	m, label := method.request(), method.name
	if envelope.Method&rpc.ReplyBit != 0 {
		m, label = method.reply(), label+" reply"
	}
	if err := envelope.Err(); err != nil {
		return fmt.Sprintf("%s #%d: %v", label, envelope.Call, err)
	}
	if err := proto.Unmarshal(envelope.Message, m); err != nil {
		return fmt.Sprintf("%s #%d: %v", label, envelope.Call, err)
	}
	return fmt.Sprintf("%s #%d {%v} +%dB", label, envelope.Call, m, len(f.Body))
}
