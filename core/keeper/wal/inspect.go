package wal

import "github.com/tidemark-log/tidemark/core/env"

// Inspect shows v what Open would, and changes nothing. With an error, v has been
// shown some of what lies before its cause.
func Inspect(disk env.FS, v Visitor) error {
	names, err := disk.List(".")
	if err == nil {
		_, err = (&Log{fs: disk}).readSegments(names, v)
	}
	return err
}
