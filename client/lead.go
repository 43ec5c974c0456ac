package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/api"
)

// ErrLeadLost means that a master no longer leads: another has taken over, it could not
// renew its lease, or the cluster was restored from a backup. It may stand again.
var ErrLeadLost = errors.New("the lead is lost")

// A MasterConfig describes a master to [Client.Lead]. Only Name is required.
//
// The functions other than Serve may be called from several goroutines at once.
// Later events wait while one runs, so it should not wait for an agent.
type MasterConfig struct {
	// Name tells operators which master leads.
	Name string
	// Address is where agents find this master. They read it with [Client.Master].
	Address string
	// Lease is how long the other candidates wait after this master has died. It is from 1 s to 1 h, and 10 s by default.
	Lease time.Duration
	// AgentTimeout, if set, removes an agent as unreachable after so long without an [ElectedMaster.Report]. For one that has never
	// reported to this master, that needs members on it and some other agent that has; otherwise recovery's deadline holds.
	AgentTimeout time.Duration

	// Serve is called once the master leads, and its context ends when the lead is lost.
	// It adds the frameworks and listens to the agents. When it returns, the master resigns.
	Serve func(ctx context.Context, m *ElectedMaster) error
	// Launch tells an agent to start a member of a request. It is called again for as long as the
	// agent's reports lack the task, so the message may be lost, and the agent must ignore a repeat.
	Launch func(Task)
	// Evict tells an agent to stop a task. It is called again until the task is released,
	// even if the agent never started it.
	Evict func(Task)
	// Offer must answer an offer, now or later. Without it, every offer is declined.
	Offer func(ctx context.Context, m *ElectedMaster, offer Offer)
	// Send carries an operation's message to an agent's [AgentState], and may lose it. Without it, operations must be Confirmed.
	Send func(AgentInfo, ToAgent)
	// Event gets the events that none of the functions above takes, such as rescinds and the ends of requests.
	Event func(ctx context.Context, m *ElectedMaster, event allocator.Event)
}

// AgentInfo is how an agent described itself when it was added.
type AgentInfo struct {
	ID         string               `json:"id"`
	Hostname   string               `json:"hostname"`
	Region     string               `json:"region,omitzero"`
	Zone       string               `json:"zone,omitzero"`
	Attributes resources.Attributes `json:"attributes,omitzero"`
}

// An Offer is an [allocator.EventOffer] with its agent.
type Offer struct {
	ID, Framework, Role string
	Agent               AgentInfo
	Resources           resources.Bag
}

// An ElectedMaster is the master session while this process leads. Its events go to the
// functions of its [MasterConfig], so do not call Events or NewCourier.
type ElectedMaster struct {
	*Session

	config  MasterConfig
	ctx     context.Context // ends with the lead
	fleet   fleet
	courier *Courier // nil without Send
}

// Lead waits until this process is elected, and then leads: it keeps the lease, and calls the functions
// of the config. It returns what Serve returns, or the cause of the context's end, or an error that wraps
// [ErrLeadLost]. Unless the lead was lost it first resigns, so that another candidate need not wait.
//
// A master gives up when it has not reached Allot for its lease and 5 s more, which is longer
// than a failover takes. It may have a successor by then, but only one of them can write.
func (c *Client) Lead(ctx context.Context, config MasterConfig) error {
	session, err := c.campaign(ctx, config)
	if err != nil {
		return err
	}
	leading, end := context.WithCancelCause(ctx)
	m := &ElectedMaster{Session: session, config: config, ctx: leading, fleet: fleet{agents: map[string]*fleetAgent{}}}
	session.observe = m.observe
	lost := func() {
		cause := session.Err()
		if refusal, _ := errors.AsType[*allocator.Error](cause); errors.Is(cause, ErrRefused) {
			cause = refusal // No call was refused.
		}
		end(fmt.Errorf("%w: %w", ErrLeadLost, cause))
	}
	defer context.AfterFunc(session.ctx, lost)()

	err = m.run(func(cause error) {
		if session.Err() != nil {
			lost() // Other errors only follow from this one.
		}
		end(cause)
	})
	// If resigning fails, the lease runs out by itself.
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), api.FailoverGrace)
	defer cancel()
	_ = session.Close(closing)
	return err
}

func (c *Client) campaign(ctx context.Context, config MasterConfig) (*Session, error) {
	request := api.OpenSession{Key: rand.Text(), Candidate: &api.Candidate{Name: config.Name, Address: config.Address}}
	if config.Lease != 0 {
		request.Candidate.LeaseSeconds = new(config.Lease.Seconds())
	}
	for {
		session, err := c.open(ctx, request)
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, c.contextError(ctx)
		case !errors.Is(err, allocator.CodeMasterExists):
			return session, err
		}
		sleep(ctx, min(request.Candidate.Lease()/10, time.Second))
	}
}

var errResigned = errors.New("the master has resigned")

// run returns once Serve and the master's own goroutines have. The first of them to end gives the cause.
func (m *ElectedMaster) run(end func(cause error)) error {
	var running sync.WaitGroup
	if err := m.inheritTasks(); err != nil {
		end(err)
		return context.Cause(m.ctx)
	}
	if m.config.Send != nil {
		m.courier = m.NewCourier(time.Second, func(agent string, message ToAgent) {
			if info, err := m.describe(agent); err == nil {
				m.config.Send(info, message)
			}
		})
	}
	running.Go(func() { end(m.dispatchEvents()) })
	if m.config.AgentTimeout > 0 {
		running.Go(m.removeSilentAgents)
	}
	if m.config.Serve != nil {
		end(cmp.Or(m.config.Serve(m.ctx, m), errResigned))
	}
	running.Wait()
	if cause := context.Cause(m.ctx); !errors.Is(cause, errResigned) {
		return cause
	}
	return nil
}

func (m *ElectedMaster) dispatchEvents() error {
	for event, err := range m.Events(m.ctx) {
		if err == nil {
			err = m.dispatch(event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *ElectedMaster) dispatch(event allocator.Event) error {
	switch event.Type {
	case allocator.EventPlacement:
		if m.config.Launch != nil {
			return m.launch(event)
		}
	case allocator.EventEviction:
		if m.config.Evict != nil {
			return m.evict(event)
		}
	case allocator.EventOffer:
		return m.offer(event)
	case allocator.EventOperation:
		if m.courier != nil {
			return nil
		}
	case allocator.EventAgentRemoved:
		m.settle(event.Agent)
		m.fleet.removed(event.Agent, m.events.index)
	case allocator.EventFrameworkRemoved:
		m.hand(m.fleet.orphan(event.Framework))
	}
	if m.config.Event != nil {
		m.config.Event(m.ctx, m, event)
	}
	return nil
}

func (m *ElectedMaster) offer(event allocator.Event) error {
	if m.config.Offer == nil {
		m.Queue(m.ctx, allocator.Accept{Framework: event.Framework, Offers: []string{event.ID}, RefuseSeconds: time.Hour.Seconds()})
		return nil
	}
	agent, err := m.describe(event.Agent)
	if err == nil {
		m.config.Offer(m.ctx, m, Offer{event.ID, event.Framework, event.Role, agent, event.Resources})
	}
	return err
}
