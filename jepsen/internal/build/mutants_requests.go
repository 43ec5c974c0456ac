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
}
