package fsm

import (
	"iter"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

const (
	// maxChangesPerGroup is part of the format.
	maxChangesPerGroup = 5000
	maxChangeTextBytes = 1024
)

// Changes are bounded by group, so that a flood of one kind, or from the master, displaces no other.
type changeGroup struct {
	kind   string
	master bool
}

func groupOf(c *api.Change) changeGroup {
	return changeGroup{c.Kind, c.MasterSession || c.By.Role == "master"}
}

// audit is the record of changes. Its changes are immutable.
type audit struct {
	changes *btree.Map[uint64, *api.Change] // by number; the newest is never dropped
	groups  map[changeGroup][]uint64        // the numbers, oldest first
	// intent is a change of the members that is under way. Raft makes that in an entry of its own, which the state
	// machine never sees. So the leader announces it first, and it or its successor then says whether it was made.
	intent *api.Change
}

func newAudit() audit {
	return audit{changes: new(btree.Map[uint64, *api.Change]), groups: map[changeGroup][]uint64{}}
}

// add numbers a change, and returns it as it is kept.
func (a *audit) add(c api.Change) api.Change {
	newest, _, _ := a.changes.Max()
	c.Number, c.From, c.To = newest+1, shorten(c.From), shorten(c.To)
	a.put(&c)
	return c
}

func (a *audit) put(c *api.Change) {
	a.changes.Set(c.Number, c)
	group := groupOf(c)
	a.groups[group] = append(a.groups[group], c.Number)
	if numbers := a.groups[group]; len(numbers) > maxChangesPerGroup {
		a.changes.Delete(numbers[0])
		a.groups[group] = numbers[1:]
	}
}

func shorten(text string) string {
	if len(text) <= maxChangeTextBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxChangeTextBytes-len("...")], "") + "..."
}

func wallTime(unixMillis int64) time.Time {
	if unixMillis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(unixMillis).UTC()
}

// applyCommand runs a command. It adds what that changed to the record, and to the outcome.
func (m *machine) applyCommand(o *Outcome, command allocator.Command, by api.Actor, byMaster bool) (allocator.Result, *allocator.Error) {
	watch := m.allocator.Watch(command, byMaster)
	result, refusal := m.allocator.ApplyLoggedFrom(command, byMaster)
	if watch == nil || refusal != nil {
		return result, refusal
	}
	for _, c := range m.allocator.Changes(watch) {
		change := api.Change{Time: wallTime(m.wall), By: by, MasterSession: byMaster, Kind: c.Kind, Subject: c.Subject, From: c.From, To: c.To}
		o.Changes = append(o.Changes, m.audit.add(change))
	}
	return result, nil
}

// dated gives a change the time of the entry that is being applied.
func (m *machine) dated(c api.Change) *api.Change {
	c.Time = wallTime(m.wall)
	return &c
}

func (a *audit) settleIntent(made bool) (recorded []api.Change) {
	if made && a.intent != nil {
		recorded = []api.Change{a.add(*a.intent)}
	}
	a.intent = nil
	return recorded
}

// Intent returns the change of the members that has been announced and not settled, or nil.
func (f *FSM) Intent() *api.Change {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state.audit.intent
}

// Changes yields the recorded changes whose numbers are above one, oldest first.
func (v *View) Changes(after uint64) iter.Seq[api.Change] {
	return func(yield func(api.Change) bool) {
		v.changes.Ascend(after, func(number uint64, c *api.Change) bool { return number == after || yield(*c) })
	}
}
