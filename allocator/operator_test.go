package allocator

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator/internal/ledger"
)

// operate applies commands from outside the master's session.
func (x fixture) operate(commands ...Command) {
	x.t.Helper()
	for _, command := range commands {
		_, refusal := x.ApplyLoggedFrom(command, false)
		require.Nil(x.t, refusal, command.Op())
	}
}

func TestWhatAnOperatorSetStandsUntilAnOperatorClearsIt(t *testing.T) {
	add, window := AddAgent{Agent: "a1", Total: bag("cpus:4")}, &Window{StartSeconds: 100}
	for name, happen := range map[string]func(fixture) fixture{
		"registering again": func(x fixture) fixture { x.do(add); return x },
		"the master's commands": func(x fixture) fixture {
			x.do(ActivateAgent{"a1"}, UpdateAgent{Agent: "a1", Hostname: "h"}, SetUnavailability{"a1", &Window{}}, SetUnavailability{Agent: "a1"})
			return x
		},
		"a long absence": func(x fixture) fixture {
			x.do(RemoveAgent{Agent: "a1"})
			x.at(2 * ledger.RemovedAgentAge)
			x.do(add)
			return x
		},
		"a new master": func(x fixture) fixture { x.Recover(); x.do(add); return x },
		"a snapshot":   fixture.reloaded,
		"a restore":    func(x fixture) fixture { x.Reincarnate("u", 1, 0); x.do(add); return x },
	} {
		t.Run(name, func(t *testing.T) {
			x := newFixture(t, add)
			x.operate(DeactivateAgent{"a1"}, SetUnavailability{"a1", window}, DrainAgent{Agent: "a1"})
			x = happen(x)
			x.do(AddFramework{Framework: "f1", Roles: []string{"web"}})
			a := x.agent("a1")
			assert.True(t, !a.Active && a.DeactivatedByOperator && a.UnavailabilityByOperator)
			assert.Equal(t, window, a.Unavailability)
			assert.NotNil(t, a.Drain)

			x.operate(UndrainAgent{"a1"}, SetUnavailability{Agent: "a1"})
			assert.Empty(t, x.cycle())
			x.operate(ActivateAgent{"a1"})
			assert.Len(t, x.cycle(), 1)
			assert.Nil(t, x.agent("a1").Unavailability)
		})
	}
}

func TestAnOperatorClearsItsOwnSettingBeforeTheMasters(t *testing.T) {
	masters := &Window{StartSeconds: 5}
	x := newFixture(t, AddAgent{Agent: "a1", Total: bag("cpus:4"), Active: new(false), Unavailability: masters})
	x.operate(DeactivateAgent{"a1"}, SetUnavailability{"a1", &Window{StartSeconds: 100}}, ActivateAgent{"a1"}, SetUnavailability{Agent: "a1"})
	assert.False(t, x.agent("a1").Active)
	assert.Equal(t, masters, x.agent("a1").Unavailability)
	x.operate(ActivateAgent{"a1"}, SetUnavailability{Agent: "a1"})
	assert.True(t, x.agent("a1").Active)
	assert.Nil(t, x.agent("a1").Unavailability)
}

func TestAnUnreachableAgentIsForgottenOnceNothingIsSetOnIt(t *testing.T) {
	for _, last := range []Command{ActivateAgent{"a1"}, RemoveAgent{"a1", true}} {
		x := newFixture(t, AddAgent{Agent: "a1", Total: bag("cpus:4")}, RemoveAgent{Agent: "a1"})
		x.operate(DeactivateAgent{"a1"})
		x.at(2 * ledger.RemovedAgentAge)
		x.operate(last)
		x.at(4 * ledger.RemovedAgentAge)
		assert.Empty(t, items(x.View().Agents(Query{})))
	}
}

func TestTheFirstFormatDoesNotTellAnOperatorFromTheMaster(t *testing.T) {
	add, commands := AddAgent{Agent: "a1", Total: bag("cpus:4")}, []Command{DeactivateAgent{"a1"}, SetUnavailability{"a1", &Window{}}}
	x, y := fixture{NewInFormat("t", FirstFormat), t}, fixture{NewInFormat("t", FirstFormat), t}
	x.do(add)
	x.operate(commands...)
	y.do(add, commands[0], commands[1])
	assert.Equal(t, saved(t, y.View()), saved(t, x.View()))
}

func TestAMasterChangesOnlyItsOwnDrain(t *testing.T) {
	x := newFixture(t, AddAgent{Agent: "a1", Total: bag("cpus:4")}, DrainAgent{Agent: "a1"}, UndrainAgent{"a1"}, DrainAgent{Agent: "a1"})
	x.operate(DrainAgent{Agent: "a1"})
	x = x.reloaded()
	for _, command := range []Command{DrainAgent{Agent: "a1"}, UndrainAgent{"a1"}} {
		_, refusal := x.ApplyLoggedFrom(command, true)
		assert.ErrorContains(t, refusal, "an operator has drained")
	}
	x.operate(UndrainAgent{"a1"})
	x.do(DrainAgent{Agent: "a1"})
}
