package hdf5

const (
	dataspaceVersion = 2
	dataspaceSimple  = 1
	layoutVersion    = 4
)

const (
	layoutCompact = iota
	layoutContiguous
	layoutChunked
)

// Version 3; storage is allocated late, and there is no value to fill it with.
var fillValue = message{kind: msgFillValue, body: []byte{3, 2}}

// dataset is a one-dimensional array, stored in one piece.
type dataset struct {
	datatype    []byte
	count       int64
	addr, bytes int64
}

func dataspace(count int64) message {
	return message{kind: msgDataspace, body: le.AppendUint64(append(make([]byte, 0, 12), dataspaceVersion, 1, 0, dataspaceSimple), uint64(count))}
}

func (d dataset) append(b []byte) []byte {
	addr := uint64(d.addr)
	if d.count == 0 {
		addr = undefined // libhdf5 2 takes anything else for corruption
	}
	layout := append(make([]byte, 0, 18), layoutVersion, layoutContiguous)
	layout = le.AppendUint64(le.AppendUint64(layout, addr), uint64(d.bytes))
	return appendObject(b,
		dataspace(d.count),
		message{kind: msgDatatype, body: d.datatype},
		fillValue,
		message{kind: msgLayout, body: layout})
}

// readDataset returns a dataset whose elements all lie in the file.
func readDataset(src *source, header uint64, path string) (dataset, error) {
	o, err := readObject(src, header, path)
	if err != nil {
		return dataset{}, err
	}
	count, err := parseDataspace(o)
	if err != nil {
		return dataset{}, err
	}
	addr, size, err := parseLayout(o)
	if err != nil {
		return dataset{}, err
	}
	datatype, _ := o.find(msgDatatype)
	if datatype.shared {
		return dataset{}, unsupported("%s has a shared or committed datatype", path)
	}
	if count == 0 {
		return dataset{datatype: datatype.body}, nil
	}
	switch each := elementBytes(datatype.body); {
	case addr == undefined:
		return dataset{}, damaged("the %d elements of %s were never written", count, path)
	case !src.contains(addr, size):
		return dataset{}, damaged("the %d bytes of %s at %d lie outside the file", size, path, addr)
	case each == 0 || size/each != count:
		return dataset{}, damaged("%s has %d bytes for %d elements of %d", path, size, count, each)
	}
	return dataset{datatype: datatype.body, count: int64(count), addr: int64(addr), bytes: int64(size)}, nil
}

func parseDataspace(o object) (count uint64, err error) {
	m, found := o.find(msgDataspace)
	f := fields{rest: m.body}
	version, rank := f.uint(1), f.uint(1)
	f.skip(2) // flags and class: a scalar or null dataspace has rank 0 anyway
	switch {
	case !found:
		return 0, unsupported("%s is not a dataset", o.path)
	case m.shared || version != dataspaceVersion:
		return 0, unsupported("the dataspace of %s is shared or not of version %d", o.path, dataspaceVersion)
	case rank != 1:
		return 0, unsupported("%s has %d dimensions, not 1", o.path, rank)
	}
	count = f.uint(8)
	if f.short {
		return 0, damaged("the dataspace of %s is cut short", o.path)
	}
	return count, nil
}

func parseLayout(o object) (addr, size uint64, err error) {
	m, _ := o.find(msgLayout)
	f := fields{rest: m.body}
	version, class := f.uint(1), f.uint(1)
	switch {
	case f.short:
		return 0, 0, damaged("%s has no layout", o.path)
	case o.has(msgFilters):
		return 0, 0, unsupported("%s is compressed or otherwise filtered", o.path)
	case o.has(msgExternal):
		return 0, 0, unsupported("%s is stored in external files", o.path)
	case version < 3 || version > 5: // these differ only in other classes
		return 0, 0, unsupported("%s has a version %d layout", o.path, version)
	case class == layoutChunked:
		return 0, 0, unsupported("%s is chunked, not contiguous", o.path)
	case class == layoutCompact:
		return 0, 0, unsupported("%s is compact, not contiguous", o.path)
	case class != layoutContiguous:
		return 0, 0, unsupported("%s has layout class %d, not contiguous", o.path, class)
	}
	addr, size = f.uint(8), f.uint(8)
	if f.short {
		return 0, 0, damaged("the layout of %s is cut short", o.path)
	}
	return addr, size, nil
}
