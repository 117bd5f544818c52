package wire

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
)

// Method is a call that takes a *Q and returns an *R, both protobuf messages.
type Method[Q, R any] struct {
	number uint32
	name   string
}

// described is what Describe needs to know of a method.
type described struct {
	name           string
	request, reply func() proto.Message
}

var methods = map[uint32]described{}

func define[Q, R any](number uint32, name string) Method[Q, R] {
	if _, taken := methods[number]; taken {
		panic("wire: two methods have the number of " + name)
	}
	methods[number] = described{
		name:    name,
		request: func() proto.Message { return message(new(Q)) },
		reply:   func() proto.Message { return message(new(R)) },
	}
	return Method[Q, R]{number, name}
}

func message(pointer any) proto.Message { return pointer.(proto.Message) }

// Marshal encodes m, always to the same bytes. Its strings must be UTF-8.
func Marshal(m proto.Message) []byte { return m.(codec).appendTo(make([]byte, 0, 64)) }

// Unmarshal decodes a message of type T.
func Unmarshal[T any](data []byte) (*T, error) { return decode[T](proto.UnmarshalOptions{}, data) }

// unmarshalRequest drops unknown fields. Parts of requests get stored, and nothing
// checks the size of what it does not know.
func unmarshalRequest[T any](data []byte) (*T, error) {
	return decode[T](proto.UnmarshalOptions{DiscardUnknown: true}, data)
}

func decode[T any](o proto.UnmarshalOptions, data []byte) (*T, error) {
	m := new(T)
	if any(m).(codec).decode(data) {
		return m, nil
	}
	if err := o.Unmarshal(data, message(m)); err != nil {
		return nil, errs.New(errs.ProtocolMismatch, "cannot decode %T: %w", m, err)
	}
	return m, nil
}

// Text makes any text fit for a message's string field.
func Text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// Describe renders a frame as one line, for traces.
func Describe(f env.Frame) string {
	envelope, err := Unmarshal[Envelope](f.Head)
	if err != nil {
		return err.Error()
	}
	method, ok := methods[envelope.Method&^replyBit]
	if !ok {
		return fmt.Sprintf("unknown method %d", envelope.Method)
	}
	m, label := method.request(), method.name
	if envelope.Method&replyBit != 0 {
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
