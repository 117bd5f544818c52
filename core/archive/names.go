package archive

import (
	"fmt"
	"strconv"
	"strings"
)

const fileSuffix = ".vlen.h5"

// FileName is what a file's name says.
type FileName struct {
	StartSecond uint64
	Group       uint32
	Process     uint64 // the grapher's start time, which no other in the cluster has
	Incarnation uint64
	Sequence    uint64 // counts that process's files
}

func (n FileName) String() string {
	return fmt.Sprintf("%d.%d.%d.%d.%d%s", n.StartSecond, n.Group, n.Process, n.Incarnation, n.Sequence, fileSuffix)
}

// ParseFileName undoes String.
func ParseFileName(base string) (FileName, bool) {
	var numbers [5]uint64
	fields := strings.Split(strings.TrimSuffix(base, fileSuffix), ".")
	for i := range min(len(fields), len(numbers)) {
		numbers[i], _ = strconv.ParseUint(fields[i], 10, 64) // a bad one fails the comparison below
	}
	n := FileName{numbers[0], uint32(numbers[1]), numbers[2], numbers[3], numbers[4]}
	return n, n.String() == base
}
