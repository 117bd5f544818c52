package hdf5

import "strconv"

// Layout is how a file keeps its rows.
type Layout uint8

// The layouts.
const (
	// ChronoLog is one table of rows with their payloads in a heap, which HDF5 cannot compress.
	ChronoLog Layout = iota
	// Columns is a dataset for each column, compressed by deflate, and a search index.
	Columns
	// ColumnsZstd is Columns with Zstandard, for which other readers need a plugin.
	ColumnsZstd
)

func (l Layout) String() string {
	if names := [...]string{"chronolog", "columns", "columns-zstd"}; int(l) < len(names) {
		return names[l]
	}
	return "layout " + strconv.Itoa(int(l))
}

// The columns of keys and lengths, in the order in which a group has them.
const (
	timeColumn = iota
	clientColumn
	indexColumn
	lengthColumn
	keyColumns
)

var (
	columnNames = [keyColumns]string{"time", "client", "index", "length"}
	columnBytes = [keyColumns]int{8, 8, 4, 4}
)

const (
	eventsName = "events"
	dataName   = "data"
)

// geometry is how a file in columns is divided. The payloads are cut into chunks, and the other columns into groups.
type geometry struct {
	layout     Layout
	chunkBytes int
	groupRows  int
}

// These bound what a reader allocates on a file's word.
const (
	chunkBytesMax = 4 << 20
	groupRowsMax  = 1 << 16
)

func (g geometry) valid() bool {
	return (g.layout == Columns || g.layout == ColumnsZstd) &&
		g.chunkBytes >= 1 && g.chunkBytes <= chunkBytesMax && g.groupRows >= 1 && g.groupRows <= groupRowsMax
}
