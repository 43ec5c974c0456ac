package storage

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/allot/allot/cluster/internal/raftdb"
)

// WriteSynced writes a file so that it survives a power cut.
func WriteSynced(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Sync(), file.Close(), raftdb.SyncDir(filepath.Dir(path)))
}
