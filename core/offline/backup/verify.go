package backup

import (
	"fmt"
	"hash/crc32"
	"io"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/hdf5"
)

// checked is a file with all that it can be held to.
type checked struct {
	manifest.File
	// sum is that of the whole of an adopted file, which has no checksums inside, from when
	// it was first copied. It is empty if there is none.
	sum string
}

func (b *Backup) checked(f manifest.File) checked { return checked{f, b.sums[f.Path]} }

// verifyIn is verify for the file where it lies in an archive.
func (c checked) verifyIn(a archive.Archive) (sum string, err error) {
	err = archive.Stream(a, c.Path, func(r *io.SectionReader) error {
		sum, err = c.verify(r)
		return err
	})
	return sum, err
}

// verify reads all of the file, and holds it against its record. It returns an adopted file's sum.
func (c checked) verify(r *io.SectionReader) (sum string, err error) {
	if err := c.verifyTable(r); err != nil || !c.Adopted {
		return "", err
	}
	hash := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	if _, err := io.Copy(hash, r); err != nil {
		return "", err
	}
	sum = fmt.Sprintf("%08x", hash.Sum32())
	if c.sum != "" && sum != c.sum {
		return "", fmt.Errorf("%w: it has changed since it was first backed up", hdf5.ErrDamaged)
	}
	return sum, nil
}

func (c checked) verifyTable(r *io.SectionReader) error {
	if r.Size() != c.Bytes {
		return fmt.Errorf("%w: it has %d bytes, and its record says %d", hdf5.ErrDamaged, r.Size(), c.Bytes)
	}
	f, err := hdf5.Open(r, r.Size())
	switch {
	case err != nil:
		return err
	case f.Len() != c.Events:
		return fmt.Errorf("%w: it has %d events, and its record says %d", hdf5.ErrDamaged, f.Len(), c.Events)
	case !f.Checksummed() && !c.Adopted:
		return fmt.Errorf("%w: it has lost its checksums", hdf5.ErrDamaged)
	default:
		return f.Verify()
	}
}
