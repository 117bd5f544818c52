// Package rpc is the calls between roles: connections, deadlines, retries and leases. They live in
// the core, where the simulator reaches them. Package wire has the methods, and who may call each.
//
// This package is implementation and may change.
package rpc

import "time"

// Method is a call that takes a *Q and returns an *R.
type Method[Q, R any] struct {
	Number uint32
	Name   string
	Codec  Codec
}

// Codec encodes and decodes the messages of methods.
type Codec interface {
	// Append adds the encoding of a message to b.
	Append(b []byte, message any) []byte
	// DecodeRequest fills in an empty message, and drops the fields that it does not know.
	DecodeRequest(data []byte, message any) error
	// DecodeReply fills in an empty message.
	DecodeReply(data []byte, message any) error
}

func (m Method[Q, R]) decodeRequest(data []byte) (*Q, error) {
	request := new(Q)
	return request, m.Codec.DecodeRequest(data, request)
}

func decodeReply[R any](codec Codec, data []byte) (*R, error) {
	reply := new(R)
	if err := codec.DecodeReply(data, reply); err != nil {
		return nil, err
	}
	return reply, nil
}

// RequestIn returns the request that the envelope carries, if that is one of
// this method. It is for those who watch the calls of others.
func (m Method[Q, R]) RequestIn(e *Envelope) (*Q, bool) {
	if e.Method != m.Number {
		return nil, false
	}
	request, err := m.decodeRequest(e.Message)
	return request, err == nil
}

// ReplyIn is RequestIn for a reply that is no error.
func (m Method[Q, R]) ReplyIn(e *Envelope) (*R, bool) {
	if e.Method != m.Number|ReplyBit || e.ErrorCode != 0 {
		return nil, false
	}
	reply, err := decodeReply[R](m.Codec, e.Message)
	return reply, err == nil
}

// Times that both ends of a call count on.
const (
	// CallTimeout is how long a caller waits, unless it has reason to differ.
	CallTimeout = 5 * time.Second
	// LongPoll is how long a handler waits for news before it answers without.
	LongPoll = time.Second
	// LeaseTime is how long a token lives unused. Its holder renews it every
	// RenewInterval.
	LeaseTime     = 15 * time.Second
	RenewInterval = 3 * time.Second
	// NonceLife is the longest that a client goes on sending one request with a nonce.
	NonceLife = 5 * time.Minute
)
