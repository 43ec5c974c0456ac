package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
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

// A spool is a directory that the masters share. Each job is a file NAME.json, and deleting that cancels it.
// It becomes NAME.finished once every task has exited, with whatever status, or else NAME.invalid.
//
// A job's ID is its name and a hash of its file's time, so that a name can be used again.
type spool string

var errBadJob = errors.New("not a job")

func (s spool) path(id, extension string) string {
	return filepath.Join(string(s), strings.TrimSuffix(id, filepath.Ext(id))+"."+extension)
}

func idOf(file fs.FileInfo) string {
	return fmt.Sprintf("%s.%08x", strings.TrimSuffix(file.Name(), ".json"), crc32.ChecksumIEEE(fmt.Append(nil, file.ModTime().UnixNano())))
}

func (s spool) has(id string) bool {
	file, err := os.Stat(s.path(id, "json"))
	return err == nil && idOf(file) == id
}

func (s spool) list() (ids []string, err error) {
	entries, err := os.ReadDir(string(s))
	for _, entry := range entries {
		if file, err := os.Stat(filepath.Join(string(s), entry.Name())); err == nil && filepath.Ext(file.Name()) == ".json" {
			ids = append(ids, idOf(file))
		}
	}
	return ids, err
}

func (s spool) read(id string) (j job, err error) {
	data, err := os.ReadFile(s.path(id, "json"))
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&j)
	}
	switch {
	case err != nil:
		return j, fmt.Errorf("%w: %w", errBadJob, err)
	case j.Command == "" || strings.Contains(j.Command, "\x00"):
		return j, fmt.Errorf("%w: its command is empty or has a NUL", errBadJob)
	case !s.has(id):
		return j, fmt.Errorf("%w: its file has been replaced", errBadJob)
	}
	return j, nil
}

func (s spool) end(id, outcome string, cause error) error {
	if !s.has(id) {
		return nil
	}
	if cause != nil {
		log.Printf("job %q: %q", id, cause)
	}
	log.Printf("job %q is %s", id, outcome)
	if err := os.Rename(s.path(id, "json"), s.path(id, outcome)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
