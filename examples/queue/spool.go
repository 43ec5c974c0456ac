package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/allot/allot/allocator/resources"
)

// A job is a shell command to run Count times, on any agents.
type job struct {
	Command   string        `json:"command"`
	Resources resources.Bag `json:"resources"`
	Count     *int          `json:"count"`
	// Gang starts them all together.
	Gang bool `json:"gang"`
}

// A spool is a directory that the masters share. Each job is a file ID.json, which is renamed when the job has ended.
type spool string

func (s spool) path(id, extension string) string { return filepath.Join(string(s), id+"."+extension) }

func (s spool) list() (ids []string) {
	entries, err := os.ReadDir(string(s))
	if err != nil {
		log.Print(err)
	}
	for _, entry := range entries {
		if id, isJob := strings.CutSuffix(entry.Name(), ".json"); isJob {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s spool) read(id string) (j job, err error) {
	data, err := os.ReadFile(s.path(id, "json"))
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &j)
	}
	return j, err
}

func (s spool) end(id, outcome string, cause error) error {
	if cause != nil {
		log.Printf("job %q: %q", id, cause)
	}
	log.Printf("job %q is %s", id, outcome)
	if err := os.Rename(s.path(id, "json"), s.path(id, outcome)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
