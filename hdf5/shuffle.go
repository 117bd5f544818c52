package hdf5

// HDF5's shuffle filter stores the first byte of every element, then the second of every element, and so on. Each of these is a
// plane. The columns index and length are shuffled together, as the halves of one uint64.

// shuffle fills eight planes, which are each as long as values.
func shuffle(planes []byte, values []uint64) {
	n, i := len(values), 0
	for ; i+8 <= n; i += 8 {
		square := [8]uint64(values[i:])
		transpose(&square)
		for plane, bytes := range &square {
			le.PutUint64(planes[plane*n+i:], bytes)
		}
	}
	for ; i < n; i++ {
		for plane := range 8 {
			planes[plane*n+i] = byte(values[i] >> (8 * plane))
		}
	}
}

// unshuffle fills values with the elements of eight planes, from the given one on.
func unshuffle(values []uint64, planes []byte, from int) {
	n, i := len(planes)/8, 0
	for ; i+8 <= len(values); i += 8 {
		square := (*[8]uint64)(values[i:])
		for plane := range square {
			square[plane] = le.Uint64(planes[plane*n+from+i:])
		}
		transpose(square)
	}
	for ; i < len(values); i++ {
		values[i] = 0
		for plane := range 8 {
			values[i] |= uint64(planes[plane*n+from+i]) << (8 * plane)
		}
	}
}

// transpose mirrors a square of 8 by 8 bytes, by swapping ever larger corners.
func transpose(s *[8]uint64) {
	const bytes, pairs, halves = 0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff
	a, b := swap(s[0], s[1], 8, bytes)
	c, d := swap(s[2], s[3], 8, bytes)
	e, f := swap(s[4], s[5], 8, bytes)
	g, h := swap(s[6], s[7], 8, bytes)
	a, c = swap(a, c, 16, pairs)
	b, d = swap(b, d, 16, pairs)
	e, g = swap(e, g, 16, pairs)
	f, h = swap(f, h, 16, pairs)
	s[0], s[4] = swap(a, e, 32, halves)
	s[1], s[5] = swap(b, f, 32, halves)
	s[2], s[6] = swap(c, g, 32, halves)
	s[3], s[7] = swap(d, h, 32, halves)
}

func swap(upper, lower uint64, shift uint, mask uint64) (uint64, uint64) {
	differ := (upper>>shift ^ lower) & mask
	return upper ^ differ<<shift, lower ^ differ
}
