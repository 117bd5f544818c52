package query

// skipPairless returns a number of places at none of which first has a and second has b, with the ignored bits set. It may stop
// early. First must be at least as long as second. This one takes 32 places at a time, with instructions that every amd64 has.
//
//go:noescape
func skipPairless(first, second []byte, a, b, ignored byte) int
