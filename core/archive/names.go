package archive

import (
	"fmt"
	"strconv"
	"strings"
)

// The endings of a file in ChronoLog's layout, and of one in columns.
const rowsSuffix, columnsSuffix = ".vlen.h5", ".cols.h5"

// InColumns reports whether a path ends as that of a file in columns does.
func InColumns(path string) bool { return strings.HasSuffix(path, columnsSuffix) }

// FileName is what a file's name says.
type FileName struct {
	StartSecond uint64
	Group       uint32
	Process     uint64 // the grapher's start time, which no other in the cluster has
	Incarnation uint64
	Sequence    uint64 // counts that process's files
	Columns     bool
}

func (n FileName) String() string {
	suffix := rowsSuffix
	if n.Columns {
		suffix = columnsSuffix
	}
	return fmt.Sprintf("%d.%d.%d.%d.%d%s", n.StartSecond, n.Group, n.Process, n.Incarnation, n.Sequence, suffix)
}

// ParseFileName undoes String.
func ParseFileName(base string) (FileName, bool) {
	var numbers [5]uint64
	fields := strings.Split(base, ".")
	for i := range min(len(fields), len(numbers)) {
		numbers[i], _ = strconv.ParseUint(fields[i], 10, 64) // a bad one fails the comparison below
	}
	n := FileName{numbers[0], uint32(numbers[1]), numbers[2], numbers[3], numbers[4], InColumns(base)}
	return n, n.String() == base
}
