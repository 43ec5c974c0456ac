package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
)

// mixAgents gives a turn three full queues of commands, since each agent has an accept and a release.
const mixAgents = 3 * fullQueue / 2

var task = resources.MustParse("cpus:0.25;mem:128;disk:256")

// A mix is a master that launches a task with one command and ends an older one with the next. Allot refuses
// either unless it changes the ledger. The offers are made between turns, so that a turn times only commits.
type mix struct {
	cluster  *allotCluster
	offers   []offer
	running  []allocator.Release // once all commands have been sent
	launched int

	commands []allocator.Command // none depends on another, so callers may send them in any order
	sent     atomic.Int64
}

func startMix(ctx context.Context, l *lab, binary string) (*mix, error) {
	c, offers, err := startAllot(ctx, l, binary, mixAgents, 1000)
	if err != nil {
		return nil, err
	}
	m := &mix{cluster: c, offers: offers}
	return m, m.answerOffers(ctx)
}

// answerOffers pauses cycles, and makes the commands of the next turn.
func (m *mix) answerOffers(ctx context.Context) error {
	ending := m.running
	m.commands, m.running = nil, nil
	m.sent.Store(0)
	for i, o := range m.offers {
		m.launched++
		executor := fmt.Sprint("task-", m.launched)
		m.commands = append(m.commands, allocator.Accept{Framework: o.Framework, Offers: []string{o.ID}, Use: []allocator.Launch{{Executor: executor, Resources: task}}})
		m.running = append(m.running, allocator.Release{Framework: o.Framework, Agent: o.Agent, Role: o.Role, Executor: executor, Resources: &task})
		if i < len(ending) {
			m.commands = append(m.commands, ending[i])
		}
	}
	_, err := m.cluster.master.Pause(ctx)
	return err
}

// prepare sends what the last turn has left, and has every agent offered again.
func (m *mix) prepare(ctx context.Context) error {
	if err := m.cluster.send(ctx, m.commands[min(int(m.sent.Load()), len(m.commands)):]...); err != nil {
		return err
	}
	if err := m.cluster.offerAgain(ctx, m.offers); err != nil {
		return err
	}
	if err := m.answerOffers(ctx); err != nil {
		return err
	}
	_, _, err := m.cluster.settle(ctx)
	return err
}

// write sends the next n commands. n must divide their number.
func (m *mix) write(ctx context.Context, n int) error {
	end := int(m.sent.Add(int64(n)))
	if end > len(m.commands) {
		return errSpent
	}
	return m.cluster.send(ctx, m.commands[end-n:end]...)
}
