package fsm

import (
	"bytes"
	"io"
	"slices"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/snapshot"
)

// A RestorePart is a piece of a backup. A restore goes through the log, so that
// it is committed or not like anything else. Raft's own would replace the
// leader's state before any follower had agreed.
type RestorePart struct {
	Incarnation string // that the restore begins
	Number      int    // from 0
	Data        []byte
	Last        bool
}

// staged is the parts of a restore so far. Nothing else sees them until the last has come.
type staged struct {
	Incarnation string
	Term        uint64 // A new leader will not send the rest.
	Parts       [][]byte
}

// stage keeps a part of a restore. When the last has come, it replaces the state.
func (m *machine) stage(part RestorePart, term uint64) *allocator.Error {
	if part.Number == 0 {
		m.staged = staged{Incarnation: part.Incarnation, Term: term}
	}
	if m.staged.Incarnation != part.Incarnation || len(m.staged.Parts) != part.Number {
		return allocator.CodeUnavailable.Errorf("the restore was interrupted, and has changed nothing")
	}
	m.staged.Parts = append(slices.Clip(m.staged.Parts), part.Data)
	if !part.Last {
		return nil
	}
	var pieces []io.Reader
	for _, data := range m.staged.Parts {
		pieces = append(pieces, bytes.NewReader(data))
	}
	m.staged = staged{}
	backup, err := readMachine(io.MultiReader(pieces...))
	if err != nil {
		return allocator.CodeInvalid.Errorf("%v", err)
	}
	m.allocator, m.Now = backup.allocator, max(m.Now, backup.Now)
	backup.audit.intent = m.audit.intent // The members are not restored.
	m.audit = backup.audit
	m.allocator.Upgrade(m.Format)
	m.reincarnate(part.Incarnation, backup.sessions.epoch())
	return nil
}

// reincarnate ends every session. The last master may open a new one with its
// own epoch, and those before it stay fenced.
func (m *machine) reincarnate(incarnation string, epoch uint64) {
	epoch = max(epoch, m.sessions.epoch())
	m.Incarnation, m.Divergence, m.sessions = incarnation, "", newSessions()
	if epoch > 0 {
		m.sessions.master = &session{Epoch: epoch}
	}
	m.allocator.Reincarnate(incarnation, m.Index, m.Now)
}

func readMachine(r io.Reader) (machine, error) {
	m := machine{sessions: newSessions(), audit: newAudit()}
	err := snapshot.Read(r, m.load)
	return m, err
}

// Inspect reads the whole of a backup, and returns the state in it.
func Inspect(backup io.Reader) (*View, error) {
	m, err := readMachine(backup)
	if err != nil {
		return nil, err
	}
	return m.view(), nil
}

// Backup writes this replica's state, in the format of a snapshot.
func (f *FSM) Backup(w io.Writer) error {
	f.mu.Lock()
	z, err := f.state.freeze(), f.broken
	f.mu.Unlock()
	if err != nil {
		return err
	}
	z.staged = staged{}
	return z.write(w)
}
