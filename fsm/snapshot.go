package fsm

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"
	"github.com/tidwall/btree"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/codec"
	"github.com/allot/allot/snapshot"
)

// saved begins a snapshot's body. The allocator's state follows it.
type saved struct {
	Progress      progress   `msgpack:"progress"`
	SessionSerial uint64     `msgpack:"session_serial"`
	Master        *session   `msgpack:"master"`
	Sessions      []*session `msgpack:"sessions"`
	Staged        staged     `msgpack:"staged"`
}

// frozen is the state at one index, which is written while entries go on being applied.
type frozen struct {
	saved     saved
	sessions  *btree.Map[uint64, *session]
	allocator *allocator.View
}

// Snapshot implements [raft.FSM], in constant time.
func (f *FSM) Snapshot() (raft.FSMSnapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.broken != nil {
		return nil, f.broken // Raft would take it to cover the entries that were not applied.
	}
	return f.state.freeze(), nil
}

func (m *machine) freeze() *frozen {
	return &frozen{
		saved:     saved{Progress: m.progress, SessionSerial: m.sessions.serial, Master: m.sessions.master, Staged: m.staged},
		sessions:  m.sessions.idlest.Copy(),
		allocator: m.allocator.View(),
	}
}

func (z *frozen) write(w io.Writer) error {
	z.saved.Sessions = z.sessions.Values()
	return snapshot.Write(w, snapshot.Header{Version: z.saved.Progress.Format, Index: z.saved.Progress.Index}, func(w io.Writer) error {
		if err := codec.NewEncoder(w).Encode(z.saved); err != nil {
			return err
		}
		return z.allocator.Save(w)
	})
}

func (z *frozen) Persist(sink raft.SnapshotSink) error {
	if err := z.write(paced(sink)); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (*frozen) Release() {}

// Restore implements [raft.FSM]. After an error the state is as it was.
func (f *FSM) Restore(source io.ReadCloser) error {
	restored, err := readMachine(source)
	if err != nil {
		return fmt.Errorf("cannot restore the snapshot: %w", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state, f.history = restored, history{floor: restored.LastMessage}
	f.announce()
	return nil
}

func (m *machine) load(header snapshot.Header, body *bufio.Reader) (err error) {
	if err := checkVersion(header.Version); err != nil {
		return err
	}
	var s saved
	if err := codec.NewDecoder(body).Decode(&s); err != nil {
		return err
	}
	m.progress, m.sessions.serial, m.sessions.master, m.staged = s.Progress, s.SessionSerial, s.Master, s.Staged
	for _, session := range s.Sessions {
		m.sessions.put(session)
	}
	m.allocator, err = allocator.Load(body)
	return err
}
