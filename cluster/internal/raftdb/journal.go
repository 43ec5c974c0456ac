package raftdb

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"
)

// A journal is a file of a fixed size that takes appends to the log with one sync each, where
// bolt needs two. Every transaction of bolt also stores what the journal has, which empties it.
//
// An append fills whole sectors, and a power cut leaves each sector as it was or as it was written.
// So an append that was cut short is told from damage: it has old sectors, and never a bad checksum.
//
//	sector   transaction 8, first 4, end 4, payload, checksum 4
//	payload  for each entry: index 8, length 4, the entry as bolt has it; and then zeros
//
// The transaction is that of the [manifest] before the append, and the append has the sectors from first up
// to end. The checksum also covers the sector's position, and a salt that ties the file to its raft.db.
type journal struct {
	file *os.File
	salt []byte

	transaction uint64
	used        uint32 // sectors
	scratch     []byte
}

const (
	sectorSize     = 512
	sectorHeadSize = 8 + 4 + 4
	payloadSize    = sectorSize - sectorHeadSize - crc32.Size
	recordHeadSize = 8 + 4
	// One append waits while a full journal is stored in bolt, so the journal is small.
	journalSectors = 2048
)

// A record is an entry as it is stored.
type record struct {
	index, term uint64
	value       []byte
}

func recordsOf(entries []*raft.Log) []record {
	records := make([]record, len(entries))
	for i, entry := range entries {
		records[i] = record{entry.Index, entry.Term, encodeEntry(entry)}
	}
	return records
}

type sectorHead struct {
	transaction uint64
	first, end  uint32
}

func headOf(sector []byte) sectorHead {
	return sectorHead{be.Uint64(sector), be.Uint32(sector[8:]), be.Uint32(sector[12:])}
}

func (j *journal) checksum(position uint32, sector []byte) uint32 {
	return checksum(j.salt, sector[:sectorSize-crc32.Size]) + position
}

// write fills the sectors that a head names, and syncs them.
func (j *journal) write(head sectorHead, payload []byte) error {
	out := j.scratch[:0]
	for position := head.first; position < head.end; position++ {
		var sector [sectorSize]byte
		be.AppendUint32(be.AppendUint32(be.AppendUint64(sector[:0], head.transaction), head.first), head.end)
		payload = payload[copy(sector[sectorHeadSize:][:payloadSize], payload):]
		out = append(out, sector[:sectorSize-crc32.Size]...)
		out = be.AppendUint32(out, j.checksum(position, out[len(out)+crc32.Size-sectorSize:]))
	}
	j.scratch = out
	if _, err := j.file.WriteAt(out, int64(head.first)*sectorSize); err != nil {
		return err
	}
	return syncData(j.file)
}

// append reports false, and writes nothing, if the records do not fit.
func (j *journal) append(records []record) (fit bool, err error) {
	size := 0
	for _, r := range records {
		size += recordHeadSize + len(r.value)
	}
	if size > int(journalSectors-j.used)*payloadSize {
		return false, nil
	}
	payload := make([]byte, 0, size)
	for _, r := range records {
		payload = append(be.AppendUint32(be.AppendUint64(payload, r.index), uint32(len(r.value))), r.value...)
	}
	head := sectorHead{j.transaction, j.used, j.used + uint32((size+payloadSize-1)/payloadSize)}
	j.used = head.end
	return true, j.write(head, payload)
}

// createJournal writes every sector, so that no append has to change the file's size or layout.
func createJournal(path string, salt []byte) (*journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	j := &journal{file: file, salt: salt}
	if err := errors.Join(j.write(sectorHead{end: journalSectors}, nil), SyncDir(filepath.Dir(path))); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return j, nil
}

// openJournal checks a whole journal, and returns what was appended since a transaction.
func openJournal(path string, salt []byte, transaction uint64) (*journal, []record, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("reading its journal: %w", err)
	}
	j := &journal{file: file, salt: salt, transaction: transaction}
	data := make([]byte, journalSectors*sectorSize)
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, nil, errors.Join(damaged("%s cannot be read to the end: %v", JournalFile, err), file.Close())
	}
	records, err := j.read(data)
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return j, records, nil
}

func (j *journal) read(data []byte) (records []record, err error) {
	var payload []byte
	var current sectorHead // of the latest append whose first sector is there
	for position := range uint32(journalSectors) {
		sector := data[position*sectorSize:][:sectorSize]
		head := headOf(sector)
		sound := be.Uint32(sector[sectorSize-crc32.Size:]) == j.checksum(position, sector)
		switch {
		case !sound && (position == j.used || position < current.end):
			return nil, damaged("sector %d of %s fails its checksum", position, JournalFile)
		case !sound:
			continue // No whole append reaches this far.
		case head.transaction > j.transaction:
			return nil, damaged("it is older than %s", JournalFile)
		case head.transaction < j.transaction:
			continue
		case head.first != j.used:
			// An append begins only when the one before it has been synced.
			return nil, damaged("%s has lost an append before sector %d", JournalFile, position)
		case position == head.first:
			current = head
		}
		payload = append(payload, sector[sectorHeadSize:][:payloadSize]...)
		if head == current && len(payload) == int(head.end-head.first)*payloadSize {
			if records, err = appendDecoded(records, payload); err != nil {
				return nil, err
			}
			j.used, payload = head.end, nil
		}
	}
	return records, nil
}

func appendDecoded(records []record, payload []byte) ([]record, error) {
	for r := (entryReader{rest: payload}); len(bytes.TrimLeft(r.rest, "\x00")) > 0; {
		index := bigEndian(r.take(8))
		value := r.take(bigEndian(r.take(4)))
		entry, err := decodeEntry(index, value)
		if err != nil {
			return nil, err
		}
		records = append(records, record{index, entry.Term, value})
	}
	return records, nil
}
