package nemesis

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/cluster"
	"github.com/allot/allot/jepsen/internal/history"
	"github.com/allot/allot/jepsen/internal/testbed"
)

// Disaster restores a backup or recovers the cluster from one node, and checks the agents' totals
// afterwards. Both end every session, so no workload may be running. Before a recovery it calls rewinding, unless that is nil.
func (n *Nemesis) Disaster(ctx context.Context, seed uint64, names []string, rewinding func()) {
	ctx, cancel := context.WithTimeout(ctx, 3*n.Patience)
	defer cancel()
	d := newDealer(seed+1, names)
	d.all = slices.DeleteFunc(d.all, func(f fault) bool { return f.costsACopy })
	t, kind, start := &turn{n, d.Rand, ctx}, "restore", n.Recorder.Now()
	// underFaults runs a step beside some faults, and then repairs the cluster.
	underFaults := func(step func() error) error {
		var faults sync.WaitGroup
		delay := t.between(200, 800)
		faults.Go(func() { n.runRound(ctx, d, d.deal(min(3, len(d.all))), 3) })
		t.sleep(delay)
		err := step()
		faults.Wait()
		return errors.Join(err, n.Repair(ctx))
	}
	var want map[string]string
	var err error
	if t.IntN(2) == 0 {
		want, err = t.restore(underFaults)
	} else {
		if kind = "recover"; rewinding != nil {
			rewinding()
		}
		want, err = t.recover()
	}
	got, readErr := t.totals()
	if err = errors.Join(err, readErr); err == nil && !maps.Equal(got, want) {
		err = fmt.Errorf("the agents are %v, and should be %v", got, want)
	}
	if err != nil {
		n.Recorder.Mishap(fmt.Sprintf("after a %s: %v", kind, err))
	}
	n.Recorder.With(func(h *history.History) {
		h.Faults = append(h.Faults, history.Fault{Kind: kind, Detail: "at the end", Start: start, End: n.Recorder.Now()})
	})
}

// totals leaves out what is lent, which follows reports that have ceased.
func (t *turn) totals() (map[string]string, error) {
	state, err := t.Client.State(t.ctx)
	totals := map[string]string{}
	for _, agent := range state.Agents {
		totals[agent.Agent] = agent.Total.Filter(func(k *resources.Kind) bool { return !k.Revocable }).String()
	}
	return totals, err
}

func (t *turn) addAgent(id string) error {
	session, err := t.Client.OpenSession(t.ctx)
	if err != nil {
		return err
	}
	_, err = session.AddAgent(t.ctx, allocator.AddAgent{Agent: id, Total: resources.MustParse("units:1")})
	return errors.Join(err, session.Close(t.ctx))
}

func (t *turn) restore(underFaults func(func() error) error) (want map[string]string, err error) {
	var backup bytes.Buffer
	want, err = t.totals()
	if err = errors.Join(err, t.Client.Backup(t.ctx, &backup), t.addAgent("after-the-backup")); err != nil {
		return nil, err
	}
	return want, underFaults(func() error {
		return t.Client.Restore(t.ctx, io.NewSectionReader(bytes.NewReader(backup.Bytes()), 0, int64(backup.Len())))
	})
}

var errOnlyLooking = errors.New("only looking")

// recover follows the operator's guide: it takes the node with the newest log. A minority lacks the last write,
// and some of the others come back with their old data, for which they must stop.
func (t *turn) recover() (want map[string]string, err error) {
	nodes, _ := t.roles()
	nodes[1].Kill()
	err = t.addAgent("before-the-recovery")
	want, readErr := t.totals()
	if err = errors.Join(err, readErr); err != nil {
		return nil, err
	}
	signalAll(nodes)
	logs := map[*testbed.Node]cluster.Survivor{}
	for _, n := range nodes {
		n.CutPower()
		n.EditData(func(dir string) error {
			if err := cluster.Recover(dir, func(s cluster.Survivor) error { logs[n] = s; return errOnlyLooking }); !errors.Is(err, errOnlyLooking) {
				return err
			}
			return nil
		})
	}
	slices.SortStableFunc(nodes, func(a, b *testbed.Node) int {
		return cmp.Or(cmp.Compare(logs[b].Term, logs[a].Term), cmp.Compare(logs[b].Index, logs[a].Index))
	})
	nodes[0].EditData(func(dir string) error { return cluster.Recover(dir, func(cluster.Survivor) error { return nil }) })
	nodes[0].Start()
	for _, n := range nodes[1:] {
		if t.IntN(2) == 0 {
			end := n.AllowExit(testbed.Replaced)
			n.Start()
			if !until(t.ctx, 10*time.Second, func() bool { return !n.Up() }) {
				err = errors.Join(err, fmt.Errorf("%s still runs on its data from before", n.Name))
			}
			end()
		}
		t.wipe(n)
	}
	return want, errors.Join(err, t.Repair(t.ctx))
}
