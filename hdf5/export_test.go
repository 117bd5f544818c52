package hdf5

import "github.com/tidemark-log/tidemark/hdf5/internal/lookup3"

var Lookup3 = lookup3.Sum

func BlockBytes(end int64) int64 { return blocksOf(end).blockBytes }
