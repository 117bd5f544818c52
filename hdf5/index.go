package hdf5

import (
	"errors"

	"github.com/tidemark-log/tidemark/hdf5/internal/lexicon"
)

// Lexicon is the search index of up to 64 neighbouring blocks. It goes by the words and trigrams that each has.
type Lexicon struct{ tables *lexicon.Lexicon }

// LexiconRange returns the blocks that share a lexicon with the given one. It returns none if the file has no index.
func (c *Cursor) LexiconRange(block int) (first, blocks int) {
	if c.lexiconBlocks == 0 {
		return 0, 0
	}
	first = block - block%c.lexiconBlocks
	return first, min(c.lexiconBlocks, c.Len()-first)
}

// Lexicon opens the index that covers a block, which must have one. It reads through the cursor.
func (c *Cursor) Lexicon(block int) (*Lexicon, error) {
	first, blocks := c.LexiconRange(block)
	entry, err := c.entry(lexiconTable, int64(first/max(c.lexiconBlocks, 1)))
	if err != nil {
		return nil, err
	}
	addr, size, sums := le.Uint64(entry), le.Uint64(entry[8:]), c.file.blocks
	if addr > uint64(sums.end) || size > uint64(sums.end)-addr || size == 0 {
		return nil, damaged("a search index lies outside the data")
	}
	w := &window{file: c.file, limit: int64(addr + size), aheadMax: 2 * blockBytesMin}
	// Lookups fall anywhere, and would each take a read of their own for their checksums.
	from := int64(addr) / sums.blockBytes
	if _, err := w.checker.load(c.file, from, (w.limit-1)/sums.blockBytes+1-from); err != nil {
		return nil, err
	}
	tables, err := lexicon.Open(func(offset, n int64) ([]byte, error) { return w.view(int64(addr)+offset, n) }, int64(size), blocks)
	if err != nil {
		return nil, lexiconError(err)
	}
	return &Lexicon{tables}, nil
}

// MayHave returns which blocks may have a payload that contains the literal, whatever the case of its ASCII letters. Sets of blocks
// have a bit for each, from the first of [Cursor.LexiconRange] on, and the answer is within among. StartsWord promises that no ASCII letter or digit comes
// just before the literal, and endsWord that none follows it.
func (l *Lexicon) MayHave(among uint64, literal []byte, startsWord, endsWord bool) (uint64, error) {
	blocks, err := l.tables.Blocks(among, literal, startsWord, endsWord)
	return blocks, lexiconError(err)
}

func lexiconError(err error) error {
	if errors.Is(err, lexicon.ErrMalformed) {
		return damaged("%v", err)
	}
	return err
}
