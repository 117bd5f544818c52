package lexicon

import (
	"bytes"
	"iter"
	"math/bits"
	"slices"
)

const (
	// keysPerWord is how sparse the table of words is. A word that is absent collides with another once in so many lexicons.
	keysPerWord = 16
	// A block's words are left out if it has more than one for every so many bytes, as a block of numbers may.
	bytesPerWord = 12
	blockBits    = 6
)

// Builder makes one lexicon after another. Its zero value is ready, and takes 2 MiB.
type Builder struct {
	blocks           int
	opaque, wordless uint64

	having   [trigramKeys]uint64 // The blocks of each trigram.
	trigrams []uint32            // Those that are in some block.
	words    []uint32            // Each is a hash and a block. Most repeats are left out.
	recent   [1 << 11]uint64     // The words that were added last, plus 1, by their hashes.

	inWord, cuts []uint64 // A bit for each byte of a block: it is a letter or digit; an event begins there.
	starts, ends []int32  // Of the block's words.
	spare        []uint32
	out          bitWriter
}

// Len returns the number of blocks so far.
func (b *Builder) Len() int { return b.blocks }

// Skip adds a block that may contain anything.
func (b *Builder) Skip() {
	b.opaque |= 1 << b.blocks
	b.blocks++
}

// Add adds a block of events with these lengths.
func (b *Builder) Add(text []byte, lengths []uint32) {
	// These two are the only other characters that Unicode folds to ASCII letters.
	if bytes.Contains(text, []byte("\u017f")) || bytes.Contains(text, []byte("\u212a")) {
		b.Skip()
		return
	}
	b.addTrigrams(text)
	b.findWords(lengths)
	before := len(b.words)
	b.addWords(text)
	if len(b.words)-before > len(text)/bytesPerWord+1 {
		b.words, b.wordless = b.words[:before], b.wordless|1<<b.blocks
	}
	b.blocks++
}

// addTrigrams also fills inWord. That some trigrams straddle two events does no harm.
func (b *Builder) addTrigrams(text []byte) {
	b.inWord = b.inWord[:0]
	block, trigram := uint64(1)<<b.blocks, uint32(0)
	for section := range slices.Chunk(text, 64) {
		var inWord uint64
		for _, c := range section {
			trigram, inWord = roll(trigram, c), inWord>>1|uint64(classes[c]/wordClass)<<63
			had := b.having[trigram]
			if had == 0 {
				b.trigrams = append(b.trigrams, trigram)
			}
			b.having[trigram] = had | block
		}
		b.inWord = append(b.inWord, inWord>>(64-len(section)))
	}
	b.inWord = append(b.inWord, 0) // The last word may end here.
}

// findWords lists the words that are long enough. It takes 64 bytes at a time, since a branch for each word would mostly be mispredicted.
func (b *Builder) findWords(lengths []uint32) {
	b.cuts = append(b.cuts[:0], make([]uint64, len(b.inWord)+1)...)
	at := uint32(0)
	for _, n := range lengths {
		at += n
		b.cuts[at/64] |= 1 << (at % 64)
	}
	b.starts, b.ends = b.starts[:0], b.ends[:0]
	// joined has a bit for each byte that goes on with the word of the byte before.
	var before, joinedBefore uint64
	joined := b.inWord[0] & (b.inWord[0] << 1) &^ b.cuts[0]
	for i, inWord := range b.inWord {
		var joinedAfter uint64
		if i+1 < len(b.inWord) {
			joinedAfter = b.inWord[i+1] & (b.inWord[i+1]<<1 | inWord>>63) &^ b.cuts[i+1]
		}
		starts, ends := inWord&^joined, (inWord<<1|before>>63)&^joined
		for n := 1; n < wordBytesMin; n++ {
			starts &= joined>>n | joinedAfter<<(64-n)
			ends &= joined<<n | joinedBefore>>(64-n)
		}
		b.starts, b.ends = appendPositions(b.starts, 64*i, starts), appendPositions(b.ends, 64*i, ends)
		before, joinedBefore, joined = inWord, joined, joinedAfter
	}
}

func appendPositions(positions []int32, base int, set uint64) []int32 {
	for ; set != 0; set &= set - 1 {
		positions = append(positions, int32(base+bits.TrailingZeros64(set)))
	}
	return positions
}

func (b *Builder) addWords(text []byte) {
	n := len(b.words)
	words := slices.Grow(b.words, len(b.starts))[:n+len(b.starts)]
	for i, start := range b.starts {
		hash := hashWord(text, int(start), int(b.ends[i]))
		word, recent := hash<<blockBits|uint32(b.blocks), &b.recent[hash%uint32(len(b.recent))]
		words[n] = word
		if *recent != uint64(word)+1 {
			n++
		}
		*recent = uint64(word) + 1
	}
	b.words = words[:n]
}

// Finish appends the lexicon of the blocks so far, of which there must be some, and empties the builder.
func (b *Builder) Finish(out []byte) []byte {
	keys := b.trigrams
	for i, trigram := range keys {
		keys[i] = scatter(trigram)
	}
	b.sort(keys, 0, 18)
	b.sort(b.words, blockBits, 32)
	distinct := 0
	for range b.wordEntries(1 << wordHashBits) {
		distinct++
	}
	trigrams := shapeFor(trigramKeys, len(keys))
	words := shapeFor(uint32(min(max(distinct, 1)*keysPerWord, 1<<wordHashBits)), distinct)
	out = words.append(trigrams.append(le.AppendUint64(le.AppendUint64(out, b.opaque), b.wordless)))
	b.out.bytes = b.out.bytes[:0]
	out = trigrams.encode(&b.out, out, b.trigramEntries, b.blocks)
	out = words.encode(&b.out, out, b.wordEntries(words.keys), b.blocks)
	for i, key := range keys {
		keys[i] = gather(key)
	}
	b.Reset()
	return append(out, b.out.bytes...)
}

// Reset empties the builder.
func (b *Builder) Reset() {
	for _, trigram := range b.trigrams {
		b.having[trigram] = 0
	}
	clear(b.recent[:])
	b.blocks, b.opaque, b.wordless, b.trigrams, b.words = 0, 0, 0, b.trigrams[:0], b.words[:0]
}

func (b *Builder) trigramEntries(yield func(uint32, uint64) bool) {
	for _, key := range b.trigrams {
		if !yield(key, b.having[gather(key)]) {
			return
		}
	}
}

// wordEntries unites the blocks of the sorted words that have the same key.
func (b *Builder) wordEntries(keys uint32) iter.Seq2[uint32, uint64] {
	return func(yield func(uint32, uint64) bool) {
		for rest := b.words; len(rest) > 0; {
			key, set := scaleWord(rest[0]>>blockBits, keys), uint64(0)
			for ; len(rest) > 0 && scaleWord(rest[0]>>blockBits, keys) == key; rest = rest[1:] {
				set |= 1 << (rest[0] % MaxBlocks)
			}
			if !yield(key, set) {
				return
			}
		}
	}
}

// sort orders values by some of their bits. It is a radix sort, which is ten times as fast here as one that compares.
func (b *Builder) sort(values []uint32, fromBit, toBit uint) {
	const digitBits, worthwhile = 9, 256
	if len(values) < worthwhile {
		slices.Sort(values)
		return
	}
	b.spare = slices.Grow(b.spare[:0], len(values))[:len(values)]
	for shift := fromBit; shift < toBit; shift += digitBits {
		var places [1 << digitBits]uint32
		for _, v := range values {
			places[v>>shift%(1<<digitBits)]++
		}
		total := uint32(0)
		for digit, n := range places {
			places[digit], total = total, total+n
		}
		for _, v := range values {
			place := &places[v>>shift%(1<<digitBits)]
			b.spare[*place] = v
			*place++
		}
		copy(values, b.spare)
	}
}
