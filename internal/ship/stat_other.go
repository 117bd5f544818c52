//go:build !linux

package ship

var stat = portableStat
