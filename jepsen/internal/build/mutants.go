package build

// A Mutant is a bug that a simulation can plant.
type Mutant struct {
	Name string
	// The edits of every mutant are always made. In them, BUG is true while that one is planted.
	edits []edit
}

// MutantNames lists the bugs.
func MutantNames() (names []string) {
	for _, mutant := range Mutants {
		names = append(names, mutant.Name)
	}
	return names
}

// Mutants are all that can be planted.
var Mutants = append([]Mutant{
	{"no-deduplication", []edit{
		{"fsm/batch.go", "\t\t\treturn sofar\n", "if !BUG { return sofar }; sofar = Outcome{}\n"},
	}},
	{"reply-before-commit", []edit{
		before("cluster/writes.go", "submission, err := fsm.NewSubmission(", `if BUG && batch.Session != "" { var cancel func(); ctx, cancel = context.WithTimeout(ctx, 20*time.Millisecond); defer cancel() }`),
		before("cluster/writes.go", "return api.Reply{}, err\n\t}\n\treturn submission.Reply(), nil", `if BUG && ctx.Err() != nil && batch.Session != "" { return api.Reply{Results: make([]api.Result, len(batch.Steps))}, nil }`),
	}},
	{"local-read", []edit{
		{"transport/reads.go", "} else if stale {", "} else if stale || BUG && len(parameters) == 0 {"},
	}},
	{"field-left-out-of-snapshots", []edit{
		{"allocator/internal/ledger/save.go", "Hostname: a.Hostname, ", "Hostname: func() string { if BUG { return \"\" }; return a.Hostname }(), "},
	}},
	{"no-fencing", []edit{
		{"fsm/batch.go", "\tif batch.Session == \"\" {", `if _, refusal := m.find(batch.Session); batch.Session == "" || BUG && refusal != nil && refusal.Code == allocator.CodeFenced {`},
	}},
	{"no-fsync", []edit{
		{"cluster/internal/raftdb/raftdb.go", "NoFreelistSync: true,", "NoFreelistSync: true, NoSync: BUG,"},
		before("cluster/internal/raftdb/journal.go", "return syncData(j.file)", "if BUG && head.transaction > 0 { return nil }"),
	}},
	{"removal-leaves-holdings", []edit{
		{"allocator/internal/ledger/removal.go", "d.Drop(func(*Holding) bool { return true })", "d.Drop(func(h *Holding) bool { return !BUG || h.Offered() })"},
	}},
	{"stale-total-wins", []edit{
		{"allocator/internal/ledger/reconcile_report.go", "r.Version != nil && *r.Version < d.ConfirmedVersion ||", "!BUG && r.Version != nil && *r.Version < d.ConfirmedVersion ||"},
	}},
	{"limit-ignored", []edit{
		{"allocator/internal/ledger/quota.go", "resources.NewLimits(c.Limits)", "resources.NewLimits(map[bool]map[string]float64{false: c.Limits}[BUG])"},
	}},
	{"resumed-stream-skips", []edit{
		after("transport/events.go", "keepAlive := time.Tick(time.Second)", "; if BUG { cursor = x.node.FSM().View().Cursor }"),
	}},
	{"wall-clock-deadlines", []edit{
		before("cluster/clock.go", "return time.Duration(lt.base.Load()) + time.Since(lt.began)", "if BUG { return time.Duration(lt.base.Load()) + time.Since(lt.began.Round(0)) }"),
	}},

	// Each of these takes out the remedy for a way to lose an acknowledged write.
	{"stale-tail", []edit{
		after("cluster/internal/storage/stale.go", "StaleUpTo(snapshot raft.SnapshotMeta) (uint64, error) {", "if BUG { return 0, nil }"),
		after("cluster/internal/storage/stale.go", "func (s *Store) dropStaleLog() error {", "if BUG { return nil }"),
	}},
	{"torn-vote", []edit{
		after("cluster/internal/raftfix/votes.go", "func NewVotes(o *storage.Overlap) raft.StableStore {", "if BUG { return o }"),
	}},
	{"shortened-log", []edit{
		{"cluster/internal/raftdb/check.go", "if c.manifest.sum != c.sum {", "if !BUG && c.manifest.sum != c.sum {"},
		{"cluster/internal/raftdb/journal.go", "case !sound && (", "case !sound && BUG: return records, nil; case !sound && ("},
	}},
	{"rolled-back-disk", []edit{
		{"cluster/internal/progress/tracker.go", "lost := ", "lost := !BUG && "},
		after("cluster/internal/progress/tracker.go", "LacksCommitted(term, index uint64) bool {", "if BUG { return false }"),
	}},
	{"two-clusters", []edit{
		after("cluster/displacement.go", "stopIfDisplaced(self storage.Identity, theirs api.Hello) bool {", "if BUG { return false }"),
	}},

	{"window-out-of-order", []edit{
		{"fsm/batch.go", "case batch.Sequence != s.Sequence+1:", "case batch.Sequence != s.Sequence+1 && !BUG:"},
	}},
	{"window-forgets-replies", []edit{
		{"fsm/batch.go", "back > uint64(len(s.Earlier)):", "back > uint64(len(s.Earlier)) || BUG && back > 0:"},
	}},
}, requestMutants...)
