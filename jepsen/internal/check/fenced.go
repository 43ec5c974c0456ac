package check

import (
	"time"

	"github.com/allot/allot/jepsen/internal/history"
)

// Fenced checks that nothing from a master takes effect once a later one has opened its session.
func Fenced(h *history.History) Verdict {
	v := Verdict{Checker: "fenced"}
	deposedIn := map[uint64]uint64{} // by epoch, the index at which its successor became the master
	for _, stream := range h.Streams {
		for _, message := range stream.Messages {
			if message.Fence > 0 {
				deposedIn[message.Fence-1] = message.Index
			}
		}
	}
	for _, op := range h.Ops {
		if index, known := deposedIn[op.Epoch]; op.Epoch > 0 && known && op.Outcome == history.OK {
			v.expect(op.Index <= index, "%s had its %s applied at index %d, and was fenced at %d", op.Client, op.Kind, op.Index, index)
		}
	}
	firstLateMark := map[string]float64{}
	for _, op := range lateCalls(h.Ops) {
		v.expect(op.Outcome != history.OK, "%s sent its %s at %v and succeeded, though it was fenced by then", op.Client, op.Kind, op.Call)
		if _, seen := firstLateMark[op.Key]; op.Kind == history.Mark && !seen {
			firstLateMark[op.Key] = float64(op.Value)
		}
	}
	for role, late := range firstLateMark {
		if h.End != nil {
			weight := h.End.Ledger.Weights[role]
			v.expect(weight < late, "%s has the weight %v, which was sent after its master was fenced", role, weight)
		}
	}
	return v
}

// lateCalls are those that a master began after its successor knew itself to be the master.
func lateCalls(ops []history.Op) (late []history.Op) {
	deposedAt := map[uint64]time.Duration{}
	for _, op := range ops {
		if _, seen := deposedAt[op.Epoch-1]; op.Kind == history.Open && op.Outcome == history.OK && !seen {
			deposedAt[op.Epoch-1] = op.Return
		}
	}
	for _, op := range ops {
		if at, deposed := deposedAt[op.Epoch]; op.Epoch > 0 && deposed && op.Call >= at {
			late = append(late, op)
		}
	}
	return late
}
