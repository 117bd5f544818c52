package wire

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tidemark-log/tidemark/core/errs"
)

// Every frame has an Envelope, so those without an error take a short cut: the
// message is encoded in its place, and decoded from there.
const (
	callTag    = 1<<3 | uint64(protowire.VarintType)
	methodTag  = 2<<3 | uint64(protowire.VarintType)
	messageTag = 3<<3 | uint64(protowire.BytesType)
)

// replyBit is set in the method number of a reply.
const replyBit = 1 << 13

// enveloper makes the heads of frames. Most are tiny, and follow each other in one buffer.
type enveloper struct{ unused []byte }

func (e *enveloper) wrap(call uint64, method uint32, message codec) []byte {
	const bufferBytes = 1 << 10
	if cap(e.unused) < bufferBytes/8 {
		e.unused = make([]byte, 0, bufferBytes)
	}
	b := (&Envelope{Call: call, Method: method}).appendTo(e.unused)
	start := len(b) + 1
	if b = message.appendTo(append(b, byte(messageTag), 0)); len(b) > start+1 {
		b = endNested(b, start)
	} else {
		b = b[:start-1] // an empty field is left out
	}
	if cap(b) <= bufferBytes { // or else it has moved out, and must not be kept from the collector
		e.unused = b[len(b):]
	}
	return slices.Clip(b)
}

// Open decodes the head of a frame into e, whose Message may then be part of it.
func (e *Envelope) Open(head []byte) error {
	e.Call, e.Method, e.Message, e.ErrorCode, e.Error = 0, 0, nil, 0, ""
	f := fields{rest: head}
	for f.next() {
		switch f.tag {
		case callTag:
			e.Call = f.number
		case methodTag:
			e.Method = uint32(f.number)
		case messageTag:
			e.Message = f.value
		default:
			f.odd = true
		}
	}
	if !f.odd {
		return nil
	}
	whole, err := Unmarshal[Envelope](head)
	if err == nil {
		e.Call, e.Method, e.Message, e.ErrorCode, e.Error = whole.Call, whole.Method, whole.Message, whole.ErrorCode, whole.Error
	}
	return err
}

// Err returns the error that a reply carries, if any.
func (e *Envelope) Err() error {
	if e.ErrorCode == 0 {
		return nil
	}
	return errs.New(errs.Code(e.ErrorCode), "%s", e.Error)
}

// SetErr makes the envelope carry err.
func (e *Envelope) SetErr(err error) {
	e.ErrorCode, e.Error = int32(errs.CodeOf(err)), Text(err.Error())
}
