package build

// requestMutants are in elections and requests, so only the seeds whose masters are elected can find them.
var requestMutants = []Mutant{
	{"renewal-shortens-lease", []edit{
		{"fsm/session.go", "s.Lease.Expires = now + s.Lease.Length", "s.Lease.Expires = now + s.Lease.Length; if BUG && s.Sequence > 0 { s.Lease.Expires = now + s.Lease.Length/10 }"},
	}},
	{"return-forgets-devices", []edit{
		after("allocator/internal/ledger/run.go", "run = *d.Was.Holdings[j].Run", "; if BUG { run.Devices = nil }"),
	}},
	{"return-ends-drain", []edit{
		after("allocator/internal/ledger/run.go", "func (s *State) KeepRuns(d *Draft) {", "if BUG { d.Operator.Drain = nil }"),
	}},
	{"gang-outlives-member", []edit{
		{"allocator/internal/ledger/run.go", "r.Stopping, r.Restart = r.Spec.Gang, r.Spec.Gang", "r.Stopping, r.Restart = r.Spec.Gang && (!BUG || r.Stopping), r.Spec.Gang"},
	}},
	{"equals-preempt", []edit{
		{"allocator/internal/planner/candidates.go", "&& r.Priority >= l.priority", "&& r.Priority >= l.priority && (!BUG || r.Priority > l.priority)"},
		after("allocator/internal/planner/preempt.go", "lowest, _ := own.Min()", "; if BUG { return lowest.Priority <= t.Priority }"),
		{"allocator/internal/ledger/preemption.go", "slices.ContainsFunc(victims, outranks)", "!BUG && slices.ContainsFunc(victims, outranks)"},
	}},
	{"lost-counts-as-done", []edit{
		{"allocator/internal/ledger/run.go", "case how == runDone:", "case how == runDone || BUG && how == runLost && !h.Evicting():"},
	}},
	{"meter-skips-time", []edit{
		before("allocator/internal/ledger/meter.go", "a.spans(m.since, now,", "if BUG { m.since = now }"),
	}},
}
