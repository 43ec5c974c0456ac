package raftdb

import (
	"errors"
	"os"
)

// SyncDir makes the creation of a directory's entries survive a power cut, which bolt does not.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if errors.Is(err, os.ErrPermission) {
		return nil // Then we did not create anything in it.
	} else if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
