package build

// A Mutant is a bug to plant. The zero Mutant has none.
type Mutant struct {
	Name string
	// Faults are those that bring it out soonest, and Checker is the one that must catch it.
	Faults  []string
	Checker string
	// Symptom matches the violations that the bug explains. It must not match one that a slow machine can cause.
	Symptom string
	edits   []edit
}

// Mutants has at least one for each checker.
var Mutants = []Mutant{
	{"no-deduplication", []string{"lose-replies"}, "durable", "should be from|twice", []edit{
		{"fsm/batch.go", "\t\t\treturn sofar\n", "sofar = Outcome{}\n"},
	}},
	{"reply-before-commit", []string{"isolate-leader", "kill-leader"}, "durable", "should be from|was acknowledged", []edit{
		{"cluster/writes.go", "\tsubmission, err := fsm.NewSubmission(", `if batch.Session != "" { var cancel func(); ctx, cancel = context.WithTimeout(ctx, 20*time.Millisecond); defer cancel() }; submission, err := fsm.NewSubmission(`},
		{"cluster/writes.go", "\t\treturn api.Reply{}, err\n\t}\n\treturn submission.Reply(), nil", `if ctx.Err() != nil && batch.Session != "" { return api.Reply{Results: make([]api.Result, len(batch.Steps))}, nil }; return api.Reply{}, err }; return submission.Reply(), nil`},
	}},
	{"local-read", []string{"delay", "bridge"}, "linearizable", "fit no order", []edit{
		{"transport/reads.go", "} else if stale {", "} else if stale || len(parameters) == 0 {"},
	}},
	{"field-left-out-of-snapshots", []string{"kill-minority"}, "agreed", "different states|the hashes are", []edit{
		{"allocator/internal/ledger/save.go", "Hostname: a.Hostname, ", ""},
	}},
	{"no-fencing", []string{"delay"}, "fenced", "was fenced", []edit{
		{"fsm/batch.go", "\tif batch.Session == \"\" {", `if _, refusal := m.find(batch.Session); batch.Session == "" || refusal != nil && refusal.Code == allocator.CodeFenced {`},
	}},
	{"no-fsync", []string{"power-cut-all"}, "converged", "stopped with", []edit{
		{"cluster/internal/raftdb/raftdb.go", "NoFreelistSync: true,", "NoFreelistSync: true, NoSync: true,"},
		{"cluster/internal/raftdb/journal.go", "return syncData(j.file)", "return nil"},
	}},
	{"removal-leaves-holdings", []string{"kill-leader"}, "conserved", "is removed and has|by the agents", []edit{
		{"allocator/internal/ledger/removal.go", "d.Drop(func(*Holding) bool { return true })", "d.Drop((*Holding).Offered)"},
	}},
	{"stale-total-wins", []string{"delay"}, "durable", "and back at|still there|twice", []edit{
		{"allocator/internal/ledger/reconcile_report.go", "r.Version != nil && *r.Version < d.ConfirmedVersion || s.outdated(d, r)", "s.outdated(d, r)"},
	}},
	{"limit-ignored", []string{"kill-leader"}, "conserved", "past its limit", []edit{
		{"allocator/internal/ledger/quota.go", "resources.NewLimits(c.Limits)", "resources.NewLimits(nil)"},
	}},
	{"resumed-stream-skips", []string{"cut-connections"}, "agreed", "a gap or a repeat|went from offer|never that offer", []edit{
		{"transport/events.go", "\tkeepAlive := time.Tick(time.Second)\n", "keepAlive := time.Tick(time.Second); cursor = x.node.FSM().View().Cursor\n"},
	}},
	{"wall-clock-deadlines", []string{"clock-jump"}, "linearizable", "fit no order", []edit{
		{"cluster/clock.go", "+ time.Since(lt.began)", "+ time.Since(lt.began.Round(0))"},
	}},
}
