package otlp

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const protobufType = "application/x-protobuf"

type protobufEncoding struct{}

func (protobufEncoding) mediaType() string                       { return protobufType }
func (protobufEncoding) open(body []byte) ([]byte, error)        { return body, nil }
func (protobufEncoding) marshal(m proto.Message) ([]byte, error) { return proto.Marshal(m) }

// A wireField is one field of an encoded message.
type wireField struct {
	number  protowire.Number
	whole   []byte // It includes the tag.
	content []byte // It is nil unless the field has a length, as text and messages do.
}

func eachField(message []byte, use func(wireField) error) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return fmt.Errorf("invalid wire-format data: %w", protowire.ParseError(size))
		}
		f := wireField{number: number, whole: message[:size]}
		if kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			f.content, _ = protowire.ConsumeBytes(message[tagSize:])
		}
		if err := use(f); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}

func (protobufEncoding) split(message []byte, list protoreflect.FieldDescriptor, element func([]byte) error) (rest []byte, _ error) {
	err := eachField(message, func(f wireField) error {
		if f.number == list.Number() && f.content != nil {
			return element(f.content)
		}
		rest = append(rest, f.whole...)
		return nil
	})
	return rest, err
}

func (protobufEncoding) count(message []byte, of protoreflect.MessageDescriptor) int {
	return countMessages(message, of, maxDepth)
}

// countMessages stops where the message is malformed or too deep, as decoding will.
func countMessages(message []byte, of protoreflect.MessageDescriptor, depth int) int {
	count := 1
	_ = eachField(message, func(f wireField) error {
		switch field := of.Fields().ByNumber(f.number); {
		case field == nil || f.content == nil || depth == 0:
		case field.Message() != nil:
			count += countMessages(f.content, field.Message(), depth-1)
		case field.IsList():
			count++
		}
		return nil
	})
	return count
}

func (protobufEncoding) unmarshal(message []byte, into proto.Message) error {
	if (proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxDepth}).Unmarshal(message, into) == nil {
		return nil
	}
	proto.Reset(into)
	return mergeAnyText(message, into.ProtoReflect(), maxDepth)
}

// mergeAnyText is the slow way to decode. It sets text by itself, since the library insists on UTF-8.
func mergeAnyText(message []byte, into protoreflect.Message, depth int) error {
	if depth == 0 {
		return errors.New("exceeded maximum recursion depth")
	}
	return eachField(message, func(f wireField) error {
		field := into.Descriptor().Fields().ByNumber(f.number)
		switch {
		case field == nil || f.content == nil || field.Kind() == protoreflect.BytesKind:
		case field.Message() != nil && field.IsList():
			return mergeAnyText(f.content, into.Mutable(field).List().AppendMutable().Message(), depth-1)
		case field.Message() != nil:
			return mergeAnyText(f.content, into.Mutable(field).Message(), depth-1)
		case field.Kind() == protoreflect.StringKind && !field.IsList():
			into.Set(field, protoreflect.ValueOfString(string(f.content)))
			return nil
		}
		return proto.UnmarshalOptions{Merge: true, DiscardUnknown: true}.Unmarshal(f.whole, into.Interface())
	})
}
