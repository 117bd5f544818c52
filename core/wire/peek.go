package wire

// RequestIn returns the request that the envelope carries, if that is one of
// this method. It is for those who watch the calls of others.
func (m Method[Q, R]) RequestIn(e *Envelope) (*Q, bool) { return peek[Q](e, m.number) }

// ReplyIn is RequestIn for a reply that is no error.
func (m Method[Q, R]) ReplyIn(e *Envelope) (*R, bool) { return peek[R](e, m.number|replyBit) }

func peek[T any](e *Envelope, method uint32) (*T, bool) {
	if e.Method != method || e.ErrorCode != 0 {
		return nil, false
	}
	m, err := Unmarshal[T](e.Message)
	return m, err == nil
}
