package hdf5

var Lookup3 = lookup3

func BlockBytes(end int64) int64 { return blocksOf(end).blockBytes }
