package rebuild

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive"
)

// An adoption leaves ChronoLog's deleted and unrecorded files where they are, and
// only logs tell those from the live ones. So that a rebuild without any log does not
// bring them to life, they are listed beside the inventory: a heading, and then a
// quoted path a line.
const (
	unadoptedPath    = archive.InventoryDir + "/unadopted.txt"
	unadoptedHeading = "files that were not adopted, version 1\n"
)

func (f *Founding) writeUnadopted(paths []string) error {
	return f.put(unadoptedPath, func(w io.Writer) error {
		text := []byte(unadoptedHeading)
		for _, path := range paths {
			text = append(strconv.AppendQuote(text, path), '\n')
		}
		_, err := w.Write(text)
		return err
	})
}

// readUnadopted passes over damaged lines, which can cost no event.
func readUnadopted(a archive.Tree) (map[string]bool, error) {
	text, err := archive.ReadAll(a, unadoptedPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", unadoptedPath, err)
	}
	paths := map[string]bool{}
	if lines, known := strings.CutPrefix(string(text), unadoptedHeading); known {
		for line := range strings.Lines(lines) {
			if path, err := strconv.Unquote(strings.TrimSpace(line)); err == nil {
				paths[path] = true
			}
		}
	}
	return paths, nil
}
