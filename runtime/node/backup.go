package node

import "path/filepath"

// IsOwnArchive reports whether a path names a data directory's archive.
func IsOwnArchive(path string) bool {
	path, err := filepath.Abs(path)
	dir := filepath.Dir(path)
	return err == nil && path == OwnArchive(dir) && exists(filepath.Join(dir, catalogName))
}

// HasLostCatalog reports whether a data directory has a keeper and no catalog.
func HasLostCatalog(dir string) bool {
	return len(KeeperDirs(dir)) > 0 && !exists(filepath.Join(dir, catalogName))
}
