package build

import "fmt"

const storeFile = "cluster/internal/storage/store.go"

func crashPoint(file, signature, name string) edit {
	return after(file, signature, fmt.Sprintf("defer chaos.Around(%q)()", name))
}

var crashPoints = []edit{
	crashPoint(storeFile, "func (s *Store) StoreLogs(logs []*raft.Log) error {", "append"),
	crashPoint(storeFile, "func (s *Store) DeleteRange(first, last uint64) error {", "truncate"),
	crashPoint(storeFile, "func (s *Store) SetUint64(key []byte, value uint64) error {", "vote"),
	crashPoint(storeFile, "func (s *Store) SetAll(values map[string][]byte) error {", "vote"),
	crashPoint("cluster/internal/storage/snapshot_sink.go", "func (s *snapshotSink) Close() error {", "snapshot"),
	crashPoint("fsm/fsm.go", "func (f *FSM) Apply(log *raft.Log) any {", "apply"),
	crashPoint("fsm/snapshot.go", "func (f *FSM) Restore(source io.ReadCloser) error {", "restore"),

	after("cluster/node.go", "\tn.greetBriefly(n.ctx, self)", "; for chaos.Untold() && n.ctx.Err() == nil { <-clock.After(50 * clock.Millisecond); n.greetBriefly(n.ctx, self) }"),
	{"cluster/node.go", "package cluster\n", "package cluster; import clock \"time\"\n"},
	after("cluster/greetings.go", "n.progress.Compare(theirs)", "; if n.raft.Load() == nil { if last, _ := n.store.LastEntry(); theirs.Progress.Seen[self.Node].Index > last.Index { chaos.Told() } }"),
}

func tell(call string) string { return "chaos.Tell(func(w chaos.Witness) { " + call + " })" }

var witnessCalls = []edit{
	before("cluster/raft.go", "config := n.raftConfig(self)", tell(`last, _ := n.store.LastEntry(); `+
		`term, _ := n.store.GetUint64([]byte("LastVoteTerm")); candidate, _ := n.store.Get([]byte("LastVoteCand")); `+
		`w.Opened(chaos.Store{Last: last.Index, VoteTerm: term, Candidate: string(candidate), Self: self.Node, Covered: func(yield func(uint64, uint64) bool) { `+
		`first, _ := n.store.FirstIndex(); last, _ := n.store.LastIndex(); for i := first; i <= min(last, n.store.SnapshotIndex()); i++ { `+
		`var e raft.Log; if n.store.Disk.GetLog(i, &e) == nil && !yield(i, e.Term) { return } } }})`)),
	before(storeFile, "defer s.Meters.DiskWrite.Since(", "defer "+tell("for _, e := range logs { w.Stored(e.Index, e.Term) }")),
	before(storeFile, "return s.write(func() error { return s.Disk.DeleteRange(", tell("w.Deleting(first, last)")),
	after("cluster/internal/raftfix/transport.go", "response *raft.RequestVoteResponse) error {", tell("w.Stood(request.Term, t.node.ID)")),
	before("cluster/internal/raftfix/votes.go", "v.candidate = value", "defer "+tell("last, _ := v.LastEntry(); w.Voted(v.term, string(value), last.Index)")),
	{"fsm/fsm.go", "package fsm\n", `package fsm; import ("io"; "github.com/go-json-experiment/json")` + "\n"},
	before("fsm/fsm.go", "f.countPlacements(effects)", tell(`w.Applied(chaos.Applied{Index: log.Index, Term: log.Term, Data: log.Data, Now: f.state.Now, `+
		`WriteEffects: func(out io.Writer) error { return json.MarshalWrite(out, []any{outcomes, effects.Events, effects.Ended}, json.Deterministic(true)) }, `+
		`WriteState: func(out io.Writer) error { return f.state.freeze().digest(out) }})`)),
	// For a digest, each record writes its own checksum, and nothing is framed.
	before("fsm/snapshot.go", "func (*frozen) Release() {}", `func (z *frozen) digest(out io.Writer) error { enc := codec.NewEncoder(out); return z.encode(out, `+
		`func(s *session) (_ storedSession, err error) { err = chaos.Record(out, s, func() error { saved, err := storeSession(s); return errors.Join(err, enc.Encode(saved)) }); return }, `+
		`func(c *api.Change) *storedChange { _ = chaos.Record(out, c, func() error { return enc.Encode(storeChange(c)) }); return nil }, z.allocator.Save) }`),
	after("snapshot/snapshot.go", "fill func(io.Writer) error) error {", "if _, summing := w.(*chaos.Digest); summing { return fill(w) }"),
	{"allocator/internal/ledger/save.go", "shape = store(record)\n\t\tif err := enc.Encode(&shape);",
		"\nif err := chaos.Record(enc.Writer(), record, func() error { shape = store(record); return enc.Encode(&shape) });"},
	before("fsm/snapshot.go", "f.state, f.history = restored,", tell("w.Restored()")),
}

// size has the use of a constant, which ends some text, ask for the size of a name.
func size(file, text, constant, name string) edit {
	return edit{file, text + constant, fmt.Sprintf("%schaos.Size(chaos.%s, %s)", text, name, constant)}
}

var sizes = []edit{
	// Real processes take a snapshot or two a second, and keep so short a log that a node that was away needs one.
	before("cluster/raft.go", "if n.tuning.raft != nil {", "c.SnapshotInterval = time.Duration(chaos.Size(chaos.SnapshotMillis, 300)) * time.Millisecond; "+
		"c.SnapshotThreshold, c.TrailingLogs = uint64(chaos.Size(chaos.SnapshotEntries, 32)), uint64(chaos.Size(chaos.TrailingEntries, 64)); "+
		"c.MaxAppendEntries = chaos.Size(chaos.AppendEntries, c.MaxAppendEntries)"),
	size("cluster/internal/raftfix/transport.go", "<= ", "maxAppendBytes", "AppendBytes"),
	size("cluster/writes.go", "make(chan struct{}, ", "maxEntriesInFlight", "EntriesInFlight"),
	size("cluster/writes.go", "size < ", "fullEntryBytes", "EntryBytes"),
	size("cluster/restore.go", "backup, ", "fullEntryBytes", "EntryBytes"),
	size("cluster/writes.go", "entry.Work = ", "fsm.EntryWork", "EntryWork"),
	size("cluster/cycles.go", "plan.Split(", "planPartBytes", "PlanPartBytes"),
	size("fsm/submission.go", "size > ", "maxPartBytes", "BatchPartBytes"),
	size("fsm/events.go", "h.size > ", "maxHistory", "EventHistory"),
	size("client/sender.go", "len(b.commands) >= ", "fullBatchCalls", "BatchCalls"),
	size("client/sender.go", "len(s.queue) >= ", "aheadCalls", "CallsToSendAhead"),
	size("client/session.go", "len(s.queue) >= ", "aheadCalls", "CallsToSendAhead"),
	size("client/sender.go", "case len(sent) < ", "s.window", "Window"),
	{"cluster/internal/raftdb/journal.go", "\tjournalSectors = 2048\n)", "\n); var journalSectors uint32"},
	before("cluster/internal/raftdb/raftdb.go", "found, err := check(path)", "journalSectors = uint32(chaos.Size(chaos.JournalSectors, 2048))"),
}
