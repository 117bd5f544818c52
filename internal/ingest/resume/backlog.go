package resume

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/s2"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// backlogBytes is how much of a backlog is kept in memory.
const backlogBytes = 4 << 20

// A backlog is the records that are held back. The newest are in memory. The
// older are read from the input again, or from a temporary file if it is a pipe.
type backlog struct {
	again  func() (lines.Record, error)
	passed int // So many of the input's records came before the backlog's.

	older   int
	spool   *os.File
	packer  *s2.Writer
	encoder *gob.Encoder

	newest []lines.Record
	bytes  int
}

// add keeps the record's data.
func (b *backlog) add(rec lines.Record) error {
	b.newest, b.bytes = append(b.newest, rec), b.bytes+lineBytes+len(rec.Data)
	if b.bytes < backlogBytes {
		return nil
	}
	if b.again == nil {
		if err := b.spill(); err != nil {
			return fmt.Errorf("cannot hold the input while it is compared with an earlier run's: %w; give a file in place of the pipe, or set TMPDIR", err)
		}
	}
	b.older += len(b.newest)
	b.newest, b.bytes = b.newest[:0], 0
	return nil
}

func (b *backlog) spill() (err error) {
	if b.spool == nil {
		b.spool, err = os.CreateTemp("", "tidemark-load-")
		if err != nil {
			return err
		}
		if err := os.Remove(b.spool.Name()); err != nil { // Without a name, it cannot outlast the process.
			return err
		}
		b.packer = s2.NewWriter(b.spool, s2.WriterConcurrency(1))
		b.encoder = gob.NewEncoder(b.packer)
	}
	return cmp.Or(b.encoder.Encode(b.newest), b.packer.Flush())
}

// drain hands use all the records in order, and use may keep their data.
func (b *backlog) drain(use func(lines.Record) error) (err error) {
	defer b.close()
	switch {
	case b.spool != nil:
		err = b.readSpool(use)
	case b.older > 0:
		err = b.readAgain(use)
	}
	if err != nil {
		return err
	}
	return each(b.newest, use)
}

func (b *backlog) readSpool(use func(lines.Record) error) error {
	if _, err := b.spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	for decoder := gob.NewDecoder(s2.NewReader(b.spool)); b.older > 0; {
		var records []lines.Record
		if err := decoder.Decode(&records); err != nil {
			return fmt.Errorf("cannot read the input back from its temporary file: %w", err)
		}
		if err := each(records, use); err != nil {
			return err
		}
		b.older -= len(records)
	}
	return nil
}

func (b *backlog) readAgain(use func(lines.Record) error) error {
	for b.older > 0 {
		rec, err := b.again()
		if errors.Is(err, io.EOF) {
			return ErrChanged
		} else if err != nil {
			return err
		}
		if b.passed > 0 {
			b.passed--
		} else if kept, ok := keep(rec); ok {
			b.older--
			if err := use(kept); err != nil {
				return err
			}
		}
	}
	return nil
}

func each(records []lines.Record, use func(lines.Record) error) error {
	for _, rec := range records {
		if err := use(rec); err != nil {
			return err
		}
	}
	return nil
}

func (b *backlog) close() {
	if b.spool != nil {
		_ = b.spool.Close() // Nothing in it is needed any longer.
	}
	*b = backlog{}
}
