package allocator

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/resources"
)

// This file says what a command has changed, for the server's record of changes. Its names may change in any release.
//
// A change is recorded if two descriptions differ, so a description must follow from stored records alone.
// Rewording one needs no new format, as long as it tells the same values apart.

// The kinds of [Change].
const (
	ChangeQuota   = "quota"
	ChangeWeight  = "weight"
	ChangeSetting = "setting"
	ChangeDrain   = "drain" // also a deactivation or a maintenance window
	ChangeRemoval = "removal"
)

// A Change is one value before and after a command, in words.
type Change struct{ Kind, Subject, From, To string }

// An auditedCommand names the values that it may change.
type auditedCommand interface {
	watch(*ledger.View) Watch
}

// Audited reports whether a command's changes may be recorded.
func Audited(command Command) bool {
	_, audited := command.(auditedCommand)
	return audited
}

// A Watch holds the values that a command may change, as they were before it.
type Watch []func() Change

// Watch is called just before a command is applied. It is nil for most commands.
func (s *State) Watch(command Command, byMaster bool) Watch {
	audited, ok := command.(auditedCommand)
	if !ok || !s.ledger.Current.Uses(ledger.RecordsChanges) {
		return nil
	}
	switch command.(type) {
	case ActivateAgent, DeactivateAgent:
		if byMaster {
			return nil // It only follows the agent's connection.
		}
	}
	return audited.watch(&s.ledger.Current)
}

// Changes is called just after the command has succeeded. It counts each change as work.
func (s *State) Changes(w Watch) (changes []Change) {
	for _, compare := range w {
		if change := compare(); change.From != change.To {
			changes = append(changes, change)
		}
	}
	s.ledger.Spend(ledger.RoleWork * len(changes))
	return changes
}

// watchValue reads a value, which must be immutable, and describes it only later. A command that is
// refused thus does not pay for describing a large one.
func watchValue[T any](kind, subject string, read func() T, describe func(T) string) func() Change {
	was := read()
	return func() Change { return Change{kind, subject, describe(was), describe(read())} }
}

func (c SetQuota) watch(v *ledger.View) Watch { return Watch{watchQuota(v, c.Role)} }

func (c SetWeights) watch(v *ledger.View) (w Watch) {
	for _, role := range slices.Sorted(maps.Keys(c.Weights)) {
		w = append(w, watchWeight(v, role))
	}
	return w
}

func (clearPolicy) watch(v *ledger.View) Watch {
	w := SetAllowlist{}.watch(v)
	for r := range ledger.From(v.Roles, "") {
		if r.Quota != nil {
			w = append(w, watchQuota(v, r.Name))
		}
		if r.Weight != 1 {
			w = append(w, watchWeight(v, r.Name))
		}
	}
	return w
}

func watchQuota(v *ledger.View, role string) func() Change {
	type quota struct {
		guarantees resources.Quantities
		limits     resources.Limits
	}
	return watchValue(ChangeQuota, role, func() quota {
		if r, found := v.Roles.Get(role); found {
			return quota{r.Guarantees, r.Limits}
		}
		return quota{}
	}, func(q quota) string {
		return cmp.Or(strings.TrimSpace(describeAmounts("guarantees", q.guarantees.All())+" "+describeAmounts("limits", q.limits.All())), "none")
	})
}

func describeAmounts(title string, amounts iter.Seq2[string, resources.Scalar]) string {
	var pieces []string
	for name, amount := range amounts {
		pieces = append(pieces, name+":"+amount.String())
	}
	if pieces == nil {
		return ""
	}
	return title + " [" + strings.Join(pieces, ";") + "]"
}

func watchWeight(v *ledger.View, role string) func() Change {
	return watchValue(ChangeWeight, role, func() float64 {
		if r, found := v.Roles.Get(role); found {
			return r.Weight
		}
		return 1
	}, func(weight float64) string { return strconv.FormatFloat(weight, 'g', -1, 64) })
}

func (c Configure) watch(v *ledger.View) (w Watch) {
	for field, given := range reflect.ValueOf(c).Fields() {
		if !given.IsNil() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			read := func() reflect.Value { return reflect.ValueOf((&View{ledger: v}).Settings()).FieldByIndex(field.Index) }
			w = append(w, watchValue(ChangeSetting, name, read, describeSetting))
		}
	}
	return w
}

// settingEncoding writes a nil list like an empty one, since a snapshot may turn one into the other.
var settingEncoding = json.JoinOptions(commandEncoding, json.FormatNilSliceAsNull(false), json.Deterministic(true))

func describeSetting(value reflect.Value) string {
	text, _ := json.Marshal(value.Interface(), settingEncoding) // A setting in force has been checked.
	return string(text)
}

func (SetAllowlist) watch(v *ledger.View) Watch {
	return Watch{watchValue(ChangeSetting, "allowlist", func() []string { return v.Policy.Allowlist }, func(hostnames []string) string {
		switch {
		case hostnames == nil:
			return "all"
		case len(hostnames) == 0:
			return "no hostnames"
		}
		return fmt.Sprintf("%d of the hostnames: %q", len(hostnames), hostnames) // The count outlasts the cutting of a long list.
	})}
}

func (Resume) watch(v *ledger.View) Watch { return Pause{}.watch(v) }

func (Pause) watch(v *ledger.View) Watch {
	return Watch{watchValue(ChangeSetting, "paused", func() bool { return v.Policy.Paused }, strconv.FormatBool)}
}

// An operator's decision removes the agents that have not returned to a new master.
func (ResolveRecovery) watch(v *ledger.View) Watch {
	subject := fmt.Sprintf("missing agents (%d)", v.MissingAgents.Len())
	return Watch{watchValue(ChangeRemoval, subject, func() RecoveryState { return v.Recovery.State }, func(state RecoveryState) string {
		return "recovery " + string(state)
	})}
}

func watchAgent(v *ledger.View, kind, id string, describe func(*ledger.Agent) string) Watch {
	return Watch{watchValue(kind, id, func() *ledger.Agent {
		a, _ := v.Agents.Get(id)
		return a
	}, func(a *ledger.Agent) string {
		if a == nil {
			return "unknown"
		}
		return describe(a)
	})}
}

func (c RemoveAgent) watch(v *ledger.View) Watch {
	return watchAgent(v, ChangeRemoval, c.Agent, func(a *ledger.Agent) string { return string(a.State) })
}

func (c ActivateAgent) watch(v *ledger.View) Watch { return DeactivateAgent(c).watch(v) }

func (c DeactivateAgent) watch(v *ledger.View) Watch {
	return watchAgent(v, ChangeDrain, c.Agent, func(a *ledger.Agent) string {
		switch {
		case a.Operator.Inactive:
			return "deactivated"
		case !a.Active:
			return "deactivated by the master"
		}
		return "active"
	})
}

func (c SetUnavailability) watch(v *ledger.View) Watch {
	return watchAgent(v, ChangeDrain, c.Agent, func(a *ledger.Agent) string {
		w := a.Maintenance()
		if w == nil {
			return "no window"
		}
		text := "window from " + describeUnixTime(w.StartSeconds)
		if w.DurationSeconds != nil {
			text += " for " + strconv.FormatFloat(*w.DurationSeconds, 'f', -1, 64) + " s"
		}
		if a.Operator.Window == nil {
			return "the master's " + text
		}
		return text
	})
}

func (c UndrainAgent) watch(v *ledger.View) Watch { return DrainAgent{Agent: c.Agent}.watch(v) }

func (c DrainAgent) watch(v *ledger.View) Watch {
	return watchAgent(v, ChangeDrain, c.Agent, func(a *ledger.Agent) string {
		drain, text := a.Operator.Drain, "draining"
		if drain == nil {
			return "not draining"
		}
		if drain.Deadline != ledger.Never {
			text += " by " + describeUnixTime(drain.Window.StartSeconds)
		}
		if drain.Reason != "" {
			text += ": " + drain.Reason
		}
		return text
	})
}

// describeUnixTime keeps a far-off time as a number, since converting one to an integer differs between processors.
func describeUnixTime(seconds float64) string {
	if math.Abs(seconds) >= 1e11 {
		return strconv.FormatFloat(seconds, 'g', -1, 64)
	}
	return time.Unix(int64(seconds), 0).UTC().Format(time.RFC3339)
}
