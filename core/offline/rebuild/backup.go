package rebuild

import (
	"errors"

	"github.com/tidemark-log/tidemark/core/archive"
)

// BackupDir is what a backup has and other archives have not.
const BackupDir = "%backup"

// IsBackup reports whether an archive is a backup. It blocks.
func IsBackup(a archive.Tree) (bool, error) {
	names, err := a.List(BackupDir)
	return len(names) > 0, err
}

// refuseBackup keeps a backup from becoming a cluster's archive, whose curator would
// merge and expire what may be the last copy. It blocks.
func refuseBackup(a archive.Tree) error {
	if backup, err := IsBackup(a); !backup {
		return err
	}
	return errors.New("the archive is a backup, which 'tidemark backup' mends and 'tidemark restore' makes a cluster of; " +
		"if neither can, rebuild a copy from which " + BackupDir + " has been removed")
}
