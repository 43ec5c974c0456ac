package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
)

const fleetSize = 4

var (
	machine = resources.MustParse("cpus:8;mem:16384")
	// Each agent comes with a reservation for a database that no longer runs.
	leftover = resources.Reserve(resources.MustParse("cpus:2"), resources.Reservation{Role: "db"})

	frameworks = map[string]struct {
		role string
		task resources.Bag
	}{
		"web":   {"prod/web", resources.MustParse("cpus:1;mem:1024")},
		"cache": {"prod/cache", resources.MustParse("cpus:1;mem:4096")},
		"spark": {"batch", resources.MustParse("cpus:2;mem:2048")},
	}
)

// A master keeps its own books of all that Allot has acknowledged.
type master struct {
	client  *client.Client
	session *client.Session
	out     io.Writer
	began   time.Time

	agents           []*agent // oldest first
	removed          []string
	offers, launched int
}

type agent struct {
	id    string
	total resources.Bag
	tasks []task
}

type task struct {
	id, framework string
	ends          time.Time
}

func newMaster(ctx context.Context, endpoints []string, out io.Writer) (m *master, err error) {
	m = &master{out: out, began: time.Now()}
	if m.client, err = client.New(endpoints); err != nil {
		return nil, err
	}
	if m.session, err = m.client.OpenMaster(ctx, 1); err != nil {
		return nil, err
	}
	setUp := []allocator.Command{
		allocator.SetWeights{Weights: map[string]float64{"prod": 2}},
		allocator.SetQuota{Role: "batch", Limits: map[string]float64{"cpus": 6}},
	}
	for id, f := range frameworks {
		setUp = append(setUp, allocator.AddFramework{Framework: id, Roles: []string{f.role}})
	}
	for _, command := range setUp {
		if _, err := m.session.Do(ctx, command); err != nil {
			return nil, err
		}
	}
	m.say("policy", "role prod (web and cache) has weight 2; role batch (spark) is limited to 6 cpus")
	for range fleetSize {
		if err := m.addAgent(ctx); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *master) say(topic, format string, args ...any) {
	fmt.Fprintf(m.out, "%5.1fs  %-9s %s\n", time.Since(m.began).Seconds(), topic, fmt.Sprintf(format, args...))
}

func (m *master) addAgent(ctx context.Context) error {
	total, err := leftover.Apply(machine)
	if err != nil {
		return err
	}
	a := &agent{id: fmt.Sprint("agent-", len(m.agents)+len(m.removed)+1), total: total}
	if _, err := m.session.AddAgent(ctx, allocator.AddAgent{Agent: a.id, Total: a.total}); err != nil {
		return err
	}
	m.agents = append(m.agents, a)
	m.say("add", "%s has %v", a.id, a.total)
	return nil
}

func (m *master) removeAgent(ctx context.Context) error {
	a := m.agents[0]
	if _, err := m.session.RemoveAgent(ctx, allocator.RemoveAgent{Agent: a.id, Gone: true}); err != nil {
		return err
	}
	m.agents, m.removed = m.agents[1:], append(m.removed, a.id)
	m.say("remove", "%s is gone: acknowledged", a.id)
	return nil
}

func (m *master) unreserve(ctx context.Context) error {
	a := m.agents[len(m.agents)-1]
	reserved := a.total.Reserved()["db"]
	if _, err := m.session.Apply(ctx, allocator.Apply{Agent: a.id, Operations: []resources.Operation{resources.Unreserve(reserved)}}); err != nil {
		return err
	}
	a.total = machine
	m.say("unreserve", "%v on %s: acknowledged", reserved, a.id)
	return nil
}

// handle launches one task on an offer, if it fits, and declines the rest.
func (m *master) handle(ctx context.Context, event allocator.Event) error {
	if event.Type != allocator.EventOffer {
		return nil
	}
	m.offers++
	t := task{fmt.Sprint("task-", m.launched+1), event.Framework, time.Now().Add(2*time.Second + rand.N(4*time.Second))}
	answer := allocator.Accept{Framework: event.Framework, Offers: []string{event.ID}, RefuseSeconds: 2}
	outcome := "too small"
	if needs := frameworks[event.Framework].task; event.Resources.Contains(needs) {
		answer.Use, outcome = []allocator.Launch{{Executor: t.id, Resources: needs}}, "launches "+t.id
	}
	switch _, err := m.session.Accept(ctx, answer); {
	case errors.Is(err, allocator.CodeOfferGone):
		outcome = "rescinded meanwhile"
	case err != nil:
		return err
	case answer.Use != nil:
		a := m.agents[slices.IndexFunc(m.agents, func(a *agent) bool { return a.id == event.Agent })]
		a.tasks = append(a.tasks, t)
		m.launched++
	}
	m.say("offer", "%-17v on %s to %-5s  %s", event.Resources, event.Agent, event.Framework, outcome)
	return nil
}

func (m *master) finishTasks(ctx context.Context) (err error) {
	for _, a := range m.agents {
		a.tasks = slices.DeleteFunc(a.tasks, func(t task) bool {
			if err != nil || time.Now().Before(t.ends) {
				return false
			}
			_, err = m.session.Release(ctx, allocator.Release{Framework: t.framework, Agent: a.id, Role: frameworks[t.framework].role, Executor: t.id})
			return true
		})
	}
	return err
}

// audit compares the books with what the cluster says.
func (m *master) audit(ctx context.Context) error {
	for _, id := range m.removed {
		got, err := m.client.Agent(ctx, id)
		if err != nil {
			return err
		}
		if got.State != allocator.Gone || len(got.Allocated)+len(got.Offered) > 0 {
			return fmt.Errorf("the removal of %s was lost: it is %s", id, got.State)
		}
	}
	running := 0
	for _, a := range m.agents {
		got, err := m.client.Agent(ctx, a.id)
		if err != nil {
			return err
		}
		if !got.Total.Equal(a.total) || len(got.Allocated) != len(a.tasks) {
			return fmt.Errorf("%s has %v and %d tasks, but the master's books say %v and %d", a.id, got.Total, len(got.Allocated), a.total, len(a.tasks))
		}
		for _, t := range a.tasks {
			if !slices.ContainsFunc(got.Allocated, func(h allocator.Holding) bool {
				return h.Executor == t.id && h.Resources.Equal(frameworks[t.framework].task)
			}) {
				return fmt.Errorf("%s on %s was lost, or allocated twice", t.id, a.id)
			}
		}
		running += len(a.tasks)
	}
	m.say("audit", "nothing was lost: agents (%d), removals (%d) and tasks (%d) match the master's books", len(m.agents), len(m.removed), running)
	return nil
}
