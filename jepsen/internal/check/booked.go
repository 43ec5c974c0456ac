package check

import (
	"fmt"

	"github.com/allot/allot/jepsen/internal/history"
)

// Booked checks that each member has the GPUs that it asked for, and that none is booked past 1, in a ledger or on its agent.
func Booked(h *history.History) Verdict {
	v, r := Verdict{Checker: "booked"}, h.Requests
	for _, l := range h.Ledgers {
		var members []history.Member
		for _, request := range l.Requests {
			for _, m := range request.Members {
				want := r.Jobs[request.ID].GPUs
				v.expect(m.Amounts["gpus"] == want && int64(len(m.Devices)) == (want+999)/1000, "at index %d, %s asked for %d thousandths of GPUs, and has %v", l.Index, request.ID, want, m)
			}
			members = append(members, request.Members...)
		}
		v.devicesSuffice(r, members, fmt.Sprint("at index ", l.Index))
	}
	runs := certainRuns(r)
	for i, run := range runs {
		members := []history.Member{run.Member}
		for _, earlier := range runs[:i] {
			if earlier.Agent == run.Agent && earlier.End > run.Start {
				members = append(members, earlier.Member)
			}
		}
		v.devicesSuffice(r, members, fmt.Sprintf("when %s started at %v", run.Executor, run.Start))
	}
	return v
}

func (v *Verdict) devicesSuffice(r *history.Requests, members []history.Member, when string) {
	type device struct {
		agent string
		index int
	}
	booked := map[device]int64{}
	for _, m := range members {
		for _, index := range m.Devices {
			d := device{m.Agent, index}
			booked[d] += min(1000, m.Amounts["gpus"])
			v.expect(index >= 0 && index < r.Machines[m.Agent].GPUs, "%s, %s has no GPU %d", when, m.Agent, index)
			v.expect(booked[d] <= 1000, "%s, GPU %d of %s is booked for %d thousandths", when, index, m.Agent, booked[d])
		}
	}
}
