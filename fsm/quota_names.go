package fsm

import (
	"slices"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

// CheckQuotaNames returns a batch in which each quota that misspells a resource is replaced by its refusal.
// A Mesos master's quotas pass: it has already accepted them, and the ledger must mirror it.
func (f *FSM) CheckQuotaNames(batch api.Batch) api.Batch {
	setsQuota := func(step api.Step) bool {
		return step.Command != nil && step.Command.Command.Op() == allocator.SetQuota{}.Op()
	}
	if !slices.ContainsFunc(batch.Steps, setsQuota) || f.isMesosSession(batch.Session) {
		return batch
	}
	check := f.View().Allocator.NewQuotaNameCheck()
	batch.Steps = slices.Clone(batch.Steps)
	for i, step := range batch.Steps {
		if step.Command == nil {
			continue
		}
		if refusal := check.Next(step.Command.Command); refusal != nil {
			batch.Steps[i] = api.Step{Malformed: refusal}
		}
	}
	return batch
}

func (f *FSM) isMesosSession(token string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	master := f.state.sessions.master
	return master != nil && master.Token == token && master.Mode == api.ModeMesos
}
