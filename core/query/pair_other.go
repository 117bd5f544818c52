//go:build !amd64

package query

import "encoding/binary"

// skipPairless is as for amd64, but takes eight places at a time.
func skipPairless(first, second []byte, a, b, ignored byte) (at int) {
	const ones = 0x0101010101010101
	unlike := func(text []byte, c byte) uint64 {
		return (binary.LittleEndian.Uint64(text[at:]) | ones*uint64(ignored)) ^ ones*uint64(c)
	}
	for ; at+8 <= len(second); at += 8 {
		if either := unlike(first, a) | unlike(second, b); (either-ones)&^either&(0x80*ones) != 0 {
			break
		}
	}
	return at
}
