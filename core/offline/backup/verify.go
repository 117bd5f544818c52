package backup

import (
	"fmt"
	"hash/crc32"
	"io"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/table"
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
		return "", table.Damaged("it has changed since it was first backed up")
	}
	return sum, nil
}

func (c checked) verifyTable(r *io.SectionReader) error {
	t, err := table.Open(r, r.Size())
	if err != nil {
		return err
	}
	defer t.Release()
	if err := table.Check(t.Found, c.File); err != nil {
		return err
	}
	return t.Verify()
}
