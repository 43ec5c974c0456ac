package fsm

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hashicorp/raft"
	"github.com/tidwall/btree"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/internal/codec"
	"github.com/allot/allot/snapshot"
)

// frozen is the state at one index. It can be written out while later entries are applied.
type frozen struct {
	progress
	sessionSerial uint64
	master        *session
	sessions      *btree.Map[uint64, *session]
	staged        staged
	allocator     *allocator.View
	changes       *btree.Map[uint64, *api.Change]
	intent        *api.Change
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
	return &frozen{m.progress, m.sessions.serial, m.sessions.master, m.sessions.idlest.Copy(), m.staged, m.allocator.View(), m.audit.changes.Copy(), m.audit.intent}
}

func (z *frozen) write(w io.Writer) error {
	return z.encode(w, storeSession, storeChange, z.allocator.Save)
}

// writeForHash leaves out what replicas of different builds may word differently.
// A snapshot keeps the wording, so that a repeated batch gets the whole of its reply.
func (z *frozen) writeForHash(w io.Writer) error {
	if z.allocator.HashesWording() {
		return z.write(w)
	}
	return z.encode(w, func(s *session) (storedSession, error) { return storeSession(s.withoutWording()) }, storeChangeWithoutWording, z.allocator.SaveForHash)
}

func (z *frozen) encode(w io.Writer, store func(*session) (storedSession, error), change func(*api.Change) *storedChange, saveAllocator func(io.Writer) error) error {
	state := storedState{Progress: storedProgress(z.progress), SessionSerial: z.sessionSerial, Sessions: []storedSession{}, Staged: storedStaged(z.staged)}
	for _, s := range z.sessions.Scan {
		saved, err := store(s)
		if err != nil {
			return err
		}
		state.Sessions = append(state.Sessions, saved)
	}
	if z.master != nil {
		saved, err := store(z.master)
		if err != nil {
			return err
		}
		state.Master = &saved
	}
	for _, c := range z.changes.Scan {
		state.Changes = append(state.Changes, change(c))
	}
	state.Intent = storeChange(z.intent)
	return snapshot.Write(w, snapshot.Header{Version: z.Format, Index: z.Index}, func(w io.Writer) error {
		if err := codec.NewEncoder(w).Encode(state); err != nil {
			return err
		}
		return saveAllocator(w)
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
	var s storedState
	if err := codec.NewDecoder(body).Decode(&s); err != nil {
		return err
	}
	m.progress, m.sessions.serial, m.staged = progress(s.Progress), s.SessionSerial, staged(s.Staged)
	if s.Master != nil {
		s.Sessions = append(s.Sessions, *s.Master)
	}
	for _, saved := range s.Sessions {
		session, err := saved.value()
		if err != nil {
			return err
		}
		m.sessions.put(session)
	}
	if slices.Contains(s.Changes, nil) {
		return errors.New("a recorded change is empty")
	}
	for _, saved := range s.Changes {
		m.audit.put(saved.value())
	}
	m.audit.intent = s.Intent.value()
	m.allocator, err = allocator.Load(body)
	return err
}
