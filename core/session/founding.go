package session

import "github.com/tidemark-log/tidemark/core/wire"

// StepFounding takes a step in the founding of an epoch. Package rebuild knows their order.
func (s *Session) StepFounding(request *wire.FoundingRequest) (*wire.FoundingReply, error) {
	request.Nonce = s.env.Random()
	return change(s, wire.StepFounding, request, always)
}
