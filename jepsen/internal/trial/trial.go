// Package trial puts a testbed through a workload and faults, whether its nodes are real or simulated.
package trial

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/allot/allot/client"
	"github.com/allot/allot/jepsen/internal/check"
	"github.com/allot/allot/jepsen/internal/history"
	"github.com/allot/allot/jepsen/internal/nemesis"
	"github.com/allot/allot/jepsen/internal/testbed"
	"github.com/allot/allot/jepsen/internal/workload"
)

// A Plan is the settings of one run.
type Plan struct {
	Seed   uint64
	Faults []string
	// Faults go on for the Duration or, if that is zero, until Count of them have taken effect.
	Duration time.Duration
	Count    int
	// Slowness stretches the workload's pauses. Zero is 1.
	Slowness int
	// Dense is as in [nemesis.Nemesis].
	Dense bool
	// Patience is how long a cluster without faults may take to recover.
	Patience time.Duration
	// Disaster ends the run with a restore or a recovery, after it has called Rewinding if that is set.
	Disaster  bool
	Rewinding func()
}

// Run records all that happens. An error means that the test could not begin.
func (p Plan) Run(ctx context.Context, bed *testbed.Testbed, recorder *history.Recorder) error {
	operator, err := client.New(bed.Endpoints(), client.WithTLS(bed.TLS))
	if err != nil {
		return err
	}
	n := &nemesis.Nemesis{Bed: bed, Client: operator, Recorder: recorder, Patience: p.Patience, Dense: p.Dense}
	if err := n.Repair(ctx); err != nil {
		return fmt.Errorf("the cluster did not form: %w", err)
	}
	w, err := workload.Start(ctx, workload.Config{Endpoints: bed.Endpoints(), TLS: bed.TLS, Seed: p.Seed, Duration: p.Duration, Slowness: p.Slowness}, recorder)
	if err != nil {
		return err
	}
	began := time.Now()
	n.Run(ctx, p.Seed, p.Faults, func() bool { return p.unfinished(time.Since(began), recorder) })

	calm, cancel := context.WithTimeout(ctx, p.Patience)
	defer cancel()
	w.Drain(calm)
	err = errors.Join(w.Probe(calm), recordEnd(calm, w, recorder))
	w.Stop()
	if err != nil {
		recorder.Mishap(fmt.Sprint("after the faults: ", err))
	} else if p.Disaster {
		n.Disaster(ctx, p.Seed, p.Faults, p.Rewinding)
	}
	return nil
}

// unfinished lets a run go on until it has done enough, which takes longer on a busy machine. The patience bounds that.
func (p Plan) unfinished(elapsed time.Duration, recorder *history.Recorder) (more bool) {
	recorder.With(func(h *history.History) {
		if p.Duration == 0 {
			more = len(h.Faults) < p.Count && len(h.Mishaps) == 0 && elapsed < time.Duration(p.Count)*p.Patience
		} else {
			more = elapsed < p.Duration || elapsed-p.Duration < p.Patience && !check.Enough(h, p.Duration).Passed()
		}
	})
	return more
}

// recordEnd records the end once the world has come to rest, or else as it last was.
func recordEnd(ctx context.Context, w *workload.Workload, recorder *history.Recorder) error {
	for pause := 100 * time.Millisecond; ; pause += pause / 4 {
		end, err := w.End(ctx)
		settled := err == nil && check.Settled(end).Passed()
		if end != nil {
			recorder.With(func(h *history.History) {
				h.End = end
				settled = settled && len(check.ReadersAgree(h).Violations) == 0
			})
		}
		if settled {
			return nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return errors.Join(errors.New("it did not come to rest"), err)
		}
	}
}
