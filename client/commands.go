// Code generated from allocator/command_table.go by "go generate ./client". DO NOT EDIT.

package client

import (
	"context"

	"github.com/allot/allot/allocator"
)

// AddAgent registers an agent, with what runs on it.
func (s *Session) AddAgent(ctx context.Context, command allocator.AddAgent) (Result, error) {
	return s.Do(ctx, command)
}

// UpdateAgent changes an agent's total, hostname or attributes.
func (s *Session) UpdateAgent(ctx context.Context, command allocator.UpdateAgent) (Result, error) {
	return s.Do(ctx, command)
}

// AddProvider adds a resource provider's resources to an agent.
func (s *Session) AddProvider(ctx context.Context, command allocator.AddProvider) (Result, error) {
	return s.Do(ctx, command)
}

// RemoveAgent removes an agent and all that is held on it.
func (s *Session) RemoveAgent(ctx context.Context, command allocator.RemoveAgent) (Result, error) {
	return s.Do(ctx, command)
}

// ActivateAgent restarts offers from an agent.
func (s *Session) ActivateAgent(ctx context.Context, command allocator.ActivateAgent) (Result, error) {
	return s.Do(ctx, command)
}

// DeactivateAgent stops offers from an agent.
func (s *Session) DeactivateAgent(ctx context.Context, command allocator.DeactivateAgent) (Result, error) {
	return s.Do(ctx, command)
}

// DrainAgent keeps new work off an agent, and asks what runs there to leave.
func (s *Session) DrainAgent(ctx context.Context, command allocator.DrainAgent) (Result, error) {
	return s.Do(ctx, command)
}

// UndrainAgent ends an agent's drain.
func (s *Session) UndrainAgent(ctx context.Context, command allocator.UndrainAgent) (Result, error) {
	return s.Do(ctx, command)
}

// SetUnavailability sets or clears an agent's maintenance window.
func (s *Session) SetUnavailability(ctx context.Context, command allocator.SetUnavailability) (Result, error) {
	return s.Do(ctx, command)
}

// AnswerInverseOffer answers an inverse offer.
func (s *Session) AnswerInverseOffer(ctx context.Context, command allocator.AnswerInverseOffer) (Result, error) {
	return s.Do(ctx, command)
}

// AddFramework registers a framework.
func (s *Session) AddFramework(ctx context.Context, command allocator.AddFramework) (Result, error) {
	return s.Do(ctx, command)
}

// UpdateFramework replaces a framework's roles, capabilities and constraints.
func (s *Session) UpdateFramework(ctx context.Context, command allocator.UpdateFramework) (Result, error) {
	return s.Do(ctx, command)
}

// RemoveFramework removes a framework and frees all that it holds.
func (s *Session) RemoveFramework(ctx context.Context, command allocator.RemoveFramework) (Result, error) {
	return s.Do(ctx, command)
}

// ActivateFramework restarts offers to a framework.
func (s *Session) ActivateFramework(ctx context.Context, command allocator.ActivateFramework) (Result, error) {
	return s.Do(ctx, command)
}

// DeactivateFramework stops offers to a framework.
func (s *Session) DeactivateFramework(ctx context.Context, command allocator.DeactivateFramework) (Result, error) {
	return s.Do(ctx, command)
}

// Suppress stops offers to some of a framework's roles.
func (s *Session) Suppress(ctx context.Context, command allocator.Suppress) (Result, error) {
	return s.Do(ctx, command)
}

// Revive ends suppression and drops filters.
func (s *Session) Revive(ctx context.Context, command allocator.Revive) (Result, error) {
	return s.Do(ctx, command)
}

// Accept answers offers by ID.
func (s *Session) Accept(ctx context.Context, command allocator.Accept) (Result, error) {
	return s.Do(ctx, command)
}

// Use allocates offered resources.
func (s *Session) Use(ctx context.Context, command allocator.Use) (Result, error) {
	return s.Do(ctx, command)
}

// Decline returns offered resources.
func (s *Session) Decline(ctx context.Context, command allocator.Decline) (Result, error) {
	return s.Do(ctx, command)
}

// Release returns allocated resources.
func (s *Session) Release(ctx context.Context, command allocator.Release) (Result, error) {
	return s.Do(ctx, command)
}

// AddRequest asks for resources. Placement events answer it.
func (s *Session) AddRequest(ctx context.Context, command allocator.AddRequest) (Result, error) {
	return s.Do(ctx, command)
}

// UpdateRequest reorders or scales a request.
func (s *Session) UpdateRequest(ctx context.Context, command allocator.UpdateRequest) (Result, error) {
	return s.Do(ctx, command)
}

// RemoveRequest drops a request's members that wait, and evicts those that run.
func (s *Session) RemoveRequest(ctx context.Context, command allocator.RemoveRequest) (Result, error) {
	return s.Do(ctx, command)
}

// Apply runs operations on offered or available resources.
func (s *Session) Apply(ctx context.Context, command allocator.Apply) (Result, error) {
	return s.Do(ctx, command)
}

// Convert replaces offered resources with others.
func (s *Session) Convert(ctx context.Context, command allocator.Convert) (Result, error) {
	return s.Do(ctx, command)
}

// Unreserve gives up a role's dynamic reservations. [Client.WaitOperation] follows the result's ID.
func (s *Session) Unreserve(ctx context.Context, command allocator.Unreserve) (Result, error) {
	return s.Do(ctx, command)
}

// CancelUnreserve ends a pending unreserve as FAILED.
func (s *Session) CancelUnreserve(ctx context.Context, command allocator.CancelUnreserve) (Result, error) {
	return s.Do(ctx, command)
}

// UpdateOperation passes on the status that an agent reports for an operation. A [Courier] does this by itself.
func (s *Session) UpdateOperation(ctx context.Context, command allocator.UpdateOperation) (Result, error) {
	return s.Do(ctx, command)
}

// AcknowledgeOperation deletes the record of an operation that has ended.
func (s *Session) AcknowledgeOperation(ctx context.Context, command allocator.AcknowledgeOperation) (Result, error) {
	return s.Do(ctx, command)
}

// ResolveRecovery decides about the agents that have not returned to a new master.
func (s *Session) ResolveRecovery(ctx context.Context, command allocator.ResolveRecovery) (Result, error) {
	return s.Do(ctx, command)
}

// Configure changes the cluster's settings.
func (s *Session) Configure(ctx context.Context, command allocator.Configure) (Result, error) {
	return s.Do(ctx, command)
}

// SetAllowlist limits offers to some hostnames.
func (s *Session) SetAllowlist(ctx context.Context, command allocator.SetAllowlist) (Result, error) {
	return s.Do(ctx, command)
}

// SetWeights sets the weights of roles.
func (s *Session) SetWeights(ctx context.Context, command allocator.SetWeights) (Result, error) {
	return s.Do(ctx, command)
}

// SetQuota replaces a role's guarantees and limits.
func (s *Session) SetQuota(ctx context.Context, command allocator.SetQuota) (Result, error) {
	return s.Do(ctx, command)
}

// Pause stops allocation cycles.
func (s *Session) Pause(ctx context.Context) (Result, error) {
	return s.Do(ctx, allocator.Pause{})
}

// Resume restarts allocation cycles.
func (s *Session) Resume(ctx context.Context) (Result, error) {
	return s.Do(ctx, allocator.Resume{})
}
