package session

import "github.com/tidemark-log/tidemark/core/wire"

// Found takes a step in the founding of an epoch. Package rebuild knows their order.
func (s *Session) Found(request *wire.FoundRequest) (*wire.FoundReply, error) {
	request.Nonce = s.env.Random()
	return change(s, wire.Found, request, always)
}
