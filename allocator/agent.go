package allocator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/quota"
	"github.com/allot/allot/allocator/internal/validate"
	"github.com/allot/allot/allocator/resources"
)

// checkUsed checks the holdings of a command that names a framework or an agent.
func checkUsed(used []Holding, framework, agent string) error {
	if err := validate.Count("used", len(used), validate.MaxHoldings); err != nil {
		return err
	}
	members := map[ledger.Pair]bool{}
	for i, h := range used {
		err := cmp.Or(validate.Holder(cmp.Or(h.Framework, framework), cmp.Or(h.Agent, agent), h.Role), validate.OptionalID("executor", h.Executor))
		if framework != "" && cmp.Or(h.Framework, framework) != framework || agent != "" && cmp.Or(h.Agent, agent) != agent {
			err = fmt.Errorf("it is not of %q", cmp.Or(framework, agent))
		}
		if err != nil {
			return validate.Field(fmt.Sprintf("used[%d]", i), err)
		}
		if err := validate.Bag("resources", h.Resources); err != nil {
			return validate.TooLarge(fmt.Sprintf("used[%d]", i), err)
		}
		members[ledger.Pair{Major: h.Framework, Minor: h.Role}] = true
	}
	n := 0
	for key := range members {
		n += quota.Depth(key.Minor)
	}
	return validate.Levels("used", n)
}

// AddAgent registers an agent, whether it is new, recovering, unreachable or
// registered already. Offers on it are rescinded, and its filters dropped.
type AddAgent struct {
	Agent string        `json:"agent"`
	Total resources.Bag `json:"total"`
	// Hostname defaults to the ID.
	Hostname       string               `json:"hostname,omitzero"`
	Attributes     resources.Attributes `json:"attributes,omitzero"`
	Region         string               `json:"region,omitzero"`
	Zone           string               `json:"zone,omitzero"`
	Unavailability *Window              `json:"unavailability,omitzero"`
	// Active defaults to true.
	Active *bool `json:"active,omitzero"`
	// Used is all that runs on the agent, and replaces its allocations. A
	// framework that is not known yet is added as recovering.
	Used []Holding `json:"used,omitzero"`

	// ResourceVersion is the one that the agent has stored with Total, and
	// Operations are those that it is running or has not had acknowledged. They
	// decide whose total stands; the [Result] says what to send the agent.
	ResourceVersion *uint64             `json:"resource_version,omitzero"`
	Operations      []ReportedOperation `json:"operations,omitzero"`
}

// Op returns "add_agent".
func (AddAgent) Op() string { return "add_agent" }

func (c AddAgent) check() error {
	return cmp.Or(
		validate.ID("agent", c.Agent), validate.Name("hostname", c.Hostname), validate.Name("region", c.Region), validate.Name("zone", c.Zone),
		validate.Attributes(c.Attributes), checkWindow(c.Unavailability), checkUsed(c.Used, "", c.Agent),
		validate.ReportSize(&c.Total, c.Operations), checkReport(c.ResourceVersion, c.Operations),
	)
}

func (c AddAgent) apply(s *ledger.State) error {
	d := s.EditAny(c.Agent)
	if d.State == Gone {
		return CodeAgentGone.Errorf("agent: %q was declared gone, and cannot return under that ID", c.Agent)
	}
	d.State, d.Removal, d.Active = Registered, nil, c.Active == nil || *c.Active
	d.Hostname, d.Attributes, d.Region, d.Zone = cmp.Or(c.Hostname, c.Agent), c.Attributes, c.Region, c.Zone
	d.Window, d.Inverse, d.Readded = c.Unavailability, nil, true
	d.Drop(func(*ledger.Holding) bool { return true })
	// What the ledger already counts is not granted again.
	brought := slices.DeleteFunc(d.Introduce(d.Allocate(c.Used)), d.Was.AllocatesTo)
	s.KeepRuns(d)
	// Its tasks may run on what was unreserved while it was away.
	d.Diverged = d.Version > 0
	r := ledger.Report{Total: c.Total, Version: c.ResourceVersion, Operations: c.Operations}
	if err := s.CommitUpdate(d, append(brought, s.ReconcileReport(d, &r)...)); err != nil {
		return err
	}
	if d.Was.State == Recovering {
		s.NoteReturn()
	}
	s.Result = r.Answer(d.Agent)
	s.DropAgentFilters(d.ID, ledger.AnyFilter)
	return nil
}

// UpdateAgent replaces the fields given. Holdings stay, even if the new total
// lacks them. New attributes drop the agent's filters.
type UpdateAgent struct {
	Agent    string         `json:"agent"`
	Total    *resources.Bag `json:"total,omitzero"`
	Hostname string         `json:"hostname,omitzero"`
	Region   string         `json:"region,omitzero"`
	Zone     string         `json:"zone,omitzero"`
	// Attributes stay if nil, and are removed if empty.
	Attributes resources.Attributes `json:"attributes,omitzero"`

	// These go with a Total, as in [AddAgent].
	ResourceVersion *uint64             `json:"resource_version,omitzero"`
	Operations      []ReportedOperation `json:"operations,omitzero"`
}

// Op returns "update_agent".
func (UpdateAgent) Op() string { return "update_agent" }

func (c UpdateAgent) check() error {
	if c.Total == nil && (c.ResourceVersion != nil || len(c.Operations) > 0) {
		return CodeInvalid.Errorf("total: this field is required beside resource_version or operations")
	}
	return cmp.Or(
		validate.ID("agent", c.Agent), validate.Name("hostname", c.Hostname), validate.Name("region", c.Region), validate.Name("zone", c.Zone),
		validate.Attributes(c.Attributes), validate.ReportSize(c.Total, c.Operations), checkReport(c.ResourceVersion, c.Operations),
	)
}

func (c UpdateAgent) apply(s *ledger.State) error {
	if c.Total != nil && c.Hostname == "" && c.Region == "" && c.Zone == "" && c.Attributes == nil &&
		s.Current.HasNoNews(c.Agent, &ledger.Report{Total: *c.Total, Version: c.ResourceVersion, Operations: c.Operations}) {
		s.Spend(c.Total.Len())
		s.Result = Result{Resend: []Delivery{}, Reconcile: []Delivery{}}
		return nil
	}
	d, err := s.Edit(c.Agent)
	if err != nil {
		return err
	}
	d.Hostname, d.Region, d.Zone = cmp.Or(c.Hostname, d.Hostname), cmp.Or(c.Region, d.Region), cmp.Or(c.Zone, d.Zone)
	moved := d.Hostname != d.Was.Hostname || d.Region != d.Was.Region || d.Zone != d.Was.Zone
	if c.Attributes != nil {
		d.Attributes = c.Attributes
	}
	var brought []ledger.Pair
	r := ledger.Report{Version: c.ResourceVersion, Operations: c.Operations}
	if c.Total != nil {
		r.Total = *c.Total
		brought = s.ReconcileReport(d, &r)
	}
	// Constraints see the order of attributes, which Equal does not.
	if c.Attributes == nil && !moved && d.Total.Equal(d.Was.Total) && brought == nil {
		err = s.TrySettle(d)
	} else {
		err = s.CommitUpdate(d, brought)
	}
	if err != nil {
		return err
	}
	if c.Total != nil {
		s.Result = r.Answer(d.Agent)
	}
	if !d.Attributes.Equal(d.Was.Attributes) {
		s.DropAgentFilters(d.ID, ledger.AnyFilter)
	} else if moved {
		s.DropAgentFilters(d.ID, ledger.IsExclusion)
	}
	return nil
}

// AddProvider adds a resource provider's resources, and what uses them, to an agent.
type AddProvider struct {
	Agent string        `json:"agent"`
	Total resources.Bag `json:"total"`
	Used  []Holding     `json:"used,omitzero"`
	// Operations are the provider's own, as in [AddAgent]. What they consume is not in Used.
	Operations []ReportedOperation `json:"operations,omitzero"`
}

// Op returns "add_provider".
func (AddProvider) Op() string { return "add_provider" }

func (c AddProvider) check() error {
	return cmp.Or(validate.ID("agent", c.Agent), checkUsed(c.Used, "", c.Agent), validate.ReportSize(&c.Total, c.Operations), checkReport(nil, c.Operations))
}

func (c AddProvider) apply(s *ledger.State) error {
	d, err := s.Edit(c.Agent)
	if err != nil {
		return err
	}
	d.Reported = true
	if s.Current.Mirroring {
		c.Operations = nil
	}
	d.OpenBacklog()
	if s.Current.Uses(ledger.FollowConversions) {
		d.SkipShownConversions(c.Total)
	}
	d.Confirmed = d.Confirmed.Add(c.Total).Once()
	d.EndListedOnDisk(c.Operations)
	brought := append(d.Introduce(d.Allocate(c.Used)), s.Adopt(d, c.Operations)...)
	s.Rebuild(d)
	return s.CommitUpdate(d, brought)
}

// ActivateAgent restarts offers from an agent.
type ActivateAgent struct {
	Agent string `json:"agent"`
}

// Op returns "activate_agent".
func (ActivateAgent) Op() string                    { return "activate_agent" }
func (c ActivateAgent) check() error                { return validate.ID("agent", c.Agent) }
func (c ActivateAgent) apply(s *ledger.State) error { return s.ActivateAgent(c.Agent, true) }

// DeactivateAgent stops offers from an agent. Those outstanding stay.
// If it comes from outside the master's session, only an [ActivateAgent] from there undoes it.
type DeactivateAgent struct {
	Agent string `json:"agent"`
}

// Op returns "deactivate_agent".
func (DeactivateAgent) Op() string                    { return "deactivate_agent" }
func (c DeactivateAgent) check() error                { return validate.ID("agent", c.Agent) }
func (c DeactivateAgent) apply(s *ledger.State) error { return s.ActivateAgent(c.Agent, false) }

// maxVersion leaves room to count on for ever, and is exact as a float64.
const maxVersion = 1 << 53

func checkReport(version *uint64, list []ReportedOperation) error {
	if version != nil && *version > maxVersion {
		return CodeInvalid.Errorf("resource_version: %d is above 2^53", *version)
	}
	if err := validate.Count("operations", len(list), 2*validate.MaxBacklog); err != nil {
		return err
	}
	for i, r := range list {
		err := cmp.Or(checkOperationKey(r.Framework, r.ID), checkOperationState(r.State), validate.Text("message", r.Message))
		if r.Role != "" {
			err = cmp.Or(err, validate.Role("role", r.Role))
		}
		if r.Operation != nil {
			_, stepsErr := r.Operation.Steps()
			err = cmp.Or(err, validate.Field("operation", stepsErr), validate.OptionalID("operation.id", r.Operation.ID))
		} else if !r.State.Terminal() {
			err = cmp.Or(err, errors.New("operation: this field is required unless the state is terminal"))
		}
		if err != nil {
			return validate.Field(fmt.Sprintf("operations[%d]", i), err)
		}
	}
	return nil
}
