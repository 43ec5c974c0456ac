package allocator

import (
	"cmp"
	"slices"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/validate"
	"github.com/allot/allot/allocator/resources"
)

// Accept answers offers by ID, all or nothing: it applies the operations,
// allocates what is used, and declines the rest. What CREATE_DISK or
// DESTROY_DISK consumes stays with the framework until the operation ends.
type Accept struct {
	Framework string `json:"framework"`
	// Offers are all on one agent and under one role.
	Offers     []string              `json:"offers"`
	Operations []resources.Operation `json:"operations,omitzero"`
	Use        []Launch              `json:"use,omitzero"`
	// RefuseSeconds is as in [Decline]. It does not cover what the operations made.
	RefuseSeconds float64 `json:"refuse_seconds,omitzero"`
	// Confirmed is as in [Apply].
	Confirmed bool `json:"confirmed,omitzero"`
}

// A Launch is resources that [Accept] allocates. Several may each take a copy
// of one offered shared volume.
type Launch struct {
	Executor  string        `json:"executor,omitzero"`
	Resources resources.Bag `json:"resources"`
}

// Op returns "accept".
func (Accept) Op() string { return "accept" }

func (c Accept) check() error {
	if err := cmp.Or(validate.Count("offers", len(c.Offers), validate.MaxSteps), validate.Count("use", len(c.Use), validate.MaxSteps)); err != nil {
		return err
	}
	if len(c.Offers) == 0 || len(ledger.SortedSet(c.Offers)) < len(c.Offers) {
		return CodeInvalid.Errorf("offers: want one or more IDs, without repeats")
	}
	for _, launch := range c.Use {
		if err := validate.OptionalID("use: executor", launch.Executor); err != nil {
			return err
		}
	}
	whyOnlySpeculative := ""
	if c.Confirmed {
		whyOnlySpeculative = "only its agent can confirm it"
	}
	return cmp.Or(validate.ID("framework", c.Framework), validate.Finite("refuse_seconds", c.RefuseSeconds), validate.Operations(c.Operations, whyOnlySpeculative))
}

func (c Accept) apply(s *ledger.State) error {
	offers, err := s.Current.FindOffers(c.Framework, c.Offers)
	if err != nil {
		return err
	}
	role := offers[0].Role
	f, d, err := s.EditHoldings(c.Framework, offers[0].Agent)
	if err != nil {
		return err
	}
	numbers := make([]uint64, len(offers))
	for i, offer := range offers {
		numbers[i] = offer.Offer
	}
	slices.Sort(numbers)
	accepted := func(h *ledger.Holding) bool {
		_, found := slices.BinarySearch(numbers, h.Offer)
		return found
	}
	if err := s.Operate(d, &ledger.OfferHolder{Framework: f, Role: role, Offers: accepted}, c.Operations, c.Confirmed); err != nil {
		return err
	}
	converted := d.Find(c.Framework, role, accepted)
	offered := ledger.Sum(converted)
	d.Take(converted, offered)

	rest, err := applyLaunches(d, ledger.Holding{Framework: c.Framework, Role: role}, offered, c.Use)
	if err != nil {
		return err
	}
	if err := s.TrySettle(d); err != nil {
		return err
	}
	if untouched := rest.Intersect(ledger.Sum(offers)); !untouched.Empty() {
		s.Refuse(ledger.Filter{Framework: f.ID(), Role: role, Agent: d.ID, Resources: untouched}, c.RefuseSeconds)
	}
	return nil
}

// applyLaunches allocates parts of what was offered to a member, and returns the rest.
func applyLaunches(d *ledger.Draft, member ledger.Holding, offered resources.Bag, launches []Launch) (resources.Bag, error) {
	used := make([]Holding, len(launches))
	for i, launch := range launches {
		used[i] = Holding{Framework: member.Framework, Role: member.Role, Executor: launch.Executor, Resources: launch.Resources}
	}
	shared, rest := offered.Filter(ledger.IsShared), offered.Edit()
	for i, launch := range launches {
		usable := rest.Among(launch.Resources)
		if err := d.Work.Step(ledger.Size(usable)); err != nil {
			return resources.Bag{}, err
		}
		if lacking := launch.Resources.Once().Sub(usable).Sub(shared); !lacking.Empty() {
			return resources.Bag{}, CodeInsufficient.Errorf("use[%d]: %.200q is more than is left of the offers", i, lacking)
		}
		rest.Sub(launch.Resources)
	}
	d.Allocate(used)
	return rest.Bag(), nil
}

// Use allocates offered resources, drawing on the oldest offers first.
type Use struct {
	Framework string        `json:"framework"`
	Agent     string        `json:"agent"`
	Role      string        `json:"role"`
	Executor  string        `json:"executor,omitzero"`
	Resources resources.Bag `json:"resources"`
}

// Op returns "use".
func (Use) Op() string { return "use" }

func (c Use) check() error {
	return cmp.Or(validate.Holder(c.Framework, c.Agent, c.Role), validate.OptionalID("executor", c.Executor))
}

func (c Use) apply(s *ledger.State) error {
	_, d, err := s.EditHoldings(c.Framework, c.Agent)
	if err != nil {
		return err
	}
	if err := d.Draw(d.Find(c.Framework, c.Role, (*ledger.Holding).Offered), c.Resources, "offered"); err != nil {
		return err
	}
	d.Give(&ledger.Holding{Framework: c.Framework, Role: c.Role, Executor: c.Executor}, c.Resources)
	if err := s.CheckGrowth(d); err != nil {
		return err
	}
	s.Settle(d)
	return nil
}

// Decline returns offered resources, drawing on the oldest offers first. It
// does nothing if the framework or the agent has been removed.
type Decline struct {
	Framework string        `json:"framework"`
	Agent     string        `json:"agent"`
	Role      string        `json:"role"`
	Resources resources.Bag `json:"resources"`
	// RefuseSeconds is how long to hold back any offer that these resources
	// contain. Zero sets no filter, and a negative number means 5 seconds.
	RefuseSeconds float64 `json:"refuse_seconds,omitzero"`
}

// Op returns "decline".
func (Decline) Op() string { return "decline" }

func (c Decline) check() error {
	return cmp.Or(validate.Holder(c.Framework, c.Agent, c.Role), validate.Finite("refuse_seconds", c.RefuseSeconds))
}

func (c Decline) apply(s *ledger.State) error {
	d, present := s.EditUnlessRemoved(c.Framework, c.Agent)
	if !present || c.Resources.Empty() {
		return nil
	}
	if err := d.Draw(s.Drawable(d, c.Framework, c.Role, (*ledger.Holding).Offered), c.Resources, "offered"); err != nil {
		return err
	}
	s.Settle(d)
	s.Refuse(ledger.Filter{Framework: c.Framework, Role: c.Role, Agent: d.ID, Resources: c.Resources}, c.RefuseSeconds)
	return nil
}

// Release returns allocated resources. It does nothing if the framework or the
// agent has been removed.
type Release struct {
	Framework string `json:"framework"`
	Agent     string `json:"agent"`
	Role      string `json:"role"`
	// Executor limits the release to one executor's allocation.
	Executor string `json:"executor,omitzero"`
	// Resources may be nil beside an Executor, to release all that it has.
	Resources *resources.Bag `json:"resources,omitzero"`
	// Requeue is for a member of a request. True says that its launch failed, so it waits again after a
	// growing delay. False says that it is done. By default it is done, unless it had been evicted.
	Requeue *bool `json:"requeue,omitzero"`
}

// Op returns "release".
func (Release) Op() string { return "release" }

func (c Release) check() error {
	if c.Resources == nil && c.Executor == "" {
		return CodeInvalid.Errorf("resources: this field is required unless an executor is named")
	}
	if c.Requeue != nil && c.Executor == "" {
		return CodeInvalid.Errorf("requeue: only a member of a request can wait again; name its executor")
	}
	return cmp.Or(validate.Holder(c.Framework, c.Agent, c.Role), validate.OptionalID("executor", c.Executor))
}

func (c Release) apply(s *ledger.State) error {
	d, present := s.EditUnlessRemoved(c.Framework, c.Agent)
	if !present {
		return nil
	}
	// An agent may have very many executors, so the usual case looks at no other.
	key := &ledger.Holding{Framework: c.Framework, Role: c.Role, Executor: c.Executor}
	switch i, found := slices.BinarySearchFunc(d.Holdings, key, (*ledger.Holding).Compare); {
	case !found:
	case c.Resources == nil || d.Holdings[i].Run != nil && c.Resources.Equal(d.Holdings[i].Resources):
		d.Release(i, c.Requeue)
		s.Settle(d)
		return nil
	case d.Holdings[i].Run != nil:
		return CodeInvalid.Errorf("resources: %q is a member of a request, and is released whole; leave this field out", c.Executor)
	}
	named := func(h *ledger.Holding) bool {
		return h.Allocated() && h.Run == nil && (c.Executor == "" || h.Executor == c.Executor)
	}
	if c.Resources == nil {
		c.Resources = new(ledger.Sum(d.Find(c.Framework, c.Role, named)))
	}
	if err := d.Draw(s.Drawable(d, c.Framework, c.Role, named), *c.Resources, "allocated"); err != nil {
		return err
	}
	s.Settle(d)
	return nil
}
