package rpc

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tidemark-log/tidemark/core/errs"
)

// Envelope is the head of every frame, encoded as a protobuf message. Events travel in the frame's body.
type Envelope struct {
	Call      uint64 // chosen by the caller, and repeated in the reply
	Method    uint32
	Message   []byte
	ErrorCode int32 // in a reply; 0 is success
	Error     string
}

const (
	callTag      = 1<<3 | uint64(protowire.VarintType)
	methodTag    = 2<<3 | uint64(protowire.VarintType)
	messageTag   = 3<<3 | uint64(protowire.BytesType)
	errorCodeTag = 4<<3 | uint64(protowire.VarintType)
	errorTag     = 5<<3 | uint64(protowire.BytesType)
)

// ReplyBit is set in the method number of a reply.
const ReplyBit = 1 << 13

// Append adds the envelope's encoding to b.
func (e *Envelope) Append(b []byte) []byte {
	number := func(tag, value uint64) {
		if value != 0 {
			b = protowire.AppendVarint(append(b, byte(tag)), value)
		}
	}
	number(callTag, e.Call)
	number(methodTag, uint64(e.Method))
	if len(e.Message) > 0 {
		b = protowire.AppendBytes(append(b, byte(messageTag)), e.Message)
	}
	number(errorCodeTag, protowire.EncodeZigZag(int64(e.ErrorCode)))
	if e.Error != "" {
		b = protowire.AppendString(append(b, byte(errorTag)), e.Error)
	}
	return b
}

// Open decodes the head of a frame into e, whose Message is then part of it.
func (e *Envelope) Open(head []byte) error {
	*e = Envelope{}
	for len(head) > 0 {
		_, _, length := protowire.ConsumeField(head)
		if length < 0 {
			return errs.New(errs.ProtocolMismatch, "cannot decode a frame's head: %w", protowire.ParseError(length))
		}
		tag, tagBytes := protowire.ConsumeVarint(head)
		value := head[tagBytes:length]
		head = head[length:]
		number, _ := protowire.ConsumeVarint(value) // This is the value of a number, or the length of bytes.
		switch tag {
		case callTag:
			e.Call = number
		case methodTag:
			e.Method = uint32(number)
		case messageTag:
			e.Message = value[len(value)-int(number):]
		case errorCodeTag:
			e.ErrorCode = int32(protowire.DecodeZigZag(number))
		case errorTag:
			e.Error = strings.ToValidUTF8(string(value[len(value)-int(number):]), "\uFFFD")
		}
	}
	return nil
}

// Err returns the error that a reply carries, if any.
func (e *Envelope) Err() error {
	if e.ErrorCode == 0 {
		return nil
	}
	return errs.New(errs.Code(e.ErrorCode), "%s", e.Error)
}

// enveloper makes the heads of frames. Most are tiny, and follow each other in one buffer.
type enveloper struct{ unused, message []byte }

func (e *enveloper) wrap(call uint64, method uint32, codec Codec, message any) []byte {
	const bufferBytes = 1 << 10
	if cap(e.unused) < bufferBytes/8 {
		e.unused = make([]byte, 0, bufferBytes)
	}
	encoded := codec.Append(e.message[:0], message)
	head := (&Envelope{Call: call, Method: method, Message: encoded}).Append(e.unused)
	// A buffer that has outgrown its size must not be kept from the collector.
	if cap(encoded) <= bufferBytes {
		e.message = encoded
	}
	if cap(head) <= bufferBytes {
		e.unused = head[len(head):]
	}
	return slices.Clip(head)
}
