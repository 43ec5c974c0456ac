package check

import (
	"time"

	"github.com/allot/allot/jepsen/internal/history"
)

// Fenced checks that nothing from a master takes effect once a later one has opened its session.
func Fenced(h *history.History) Verdict {
	v := Verdict{Checker: "fenced"}
	// By epoch: when its successor knew that it was the master, and at which index it became so.
	deposedAt, deposedIn := map[uint64]time.Duration{}, map[uint64]uint64{}
	for _, op := range h.Ops {
		if _, seen := deposedAt[op.Epoch-1]; op.Kind == history.Open && op.Outcome == history.OK && !seen {
			deposedAt[op.Epoch-1] = op.Return
		}
	}
	for _, stream := range h.Streams {
		for _, message := range stream.Messages {
			if message.Fence > 0 {
				deposedIn[message.Fence-1] = message.Index
			}
		}
	}
	firstLateMark := map[string]float64{}
	for _, op := range h.Ops {
		if index, known := deposedIn[op.Epoch]; op.Epoch > 0 && known && op.Outcome == history.OK {
			v.expect(op.Index <= index, "%s had its %s applied at index %d, and was fenced at %d", op.Client, op.Kind, op.Index, index)
		}
		at, deposed := deposedAt[op.Epoch]
		if op.Epoch == 0 || !deposed || op.Call < at {
			continue
		}
		v.expect(op.Outcome != history.OK, "%s sent its %s at %v and succeeded, though fenced since %v", op.Client, op.Kind, op.Call, at)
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
