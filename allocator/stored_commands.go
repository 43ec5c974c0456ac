package allocator

import (
	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/stored"
)

func storeAddAgent(c AddAgent) stored.AddAgent {
	return stored.AddAgent{
		Agent: c.Agent, Total: c.Total, Hostname: c.Hostname, Attributes: stored.List(c.Attributes, stored.AttributeOf), Region: c.Region, Zone: c.Zone,
		Unavailability: (*stored.Window)(c.Unavailability), Active: c.Active, Used: stored.List(c.Used, storeUsed),
		ResourceVersion: c.ResourceVersion, Operations: stored.List(c.Operations, storeReported),
	}
}

func loadAddAgent(c stored.AddAgent) AddAgent {
	return AddAgent{
		c.Agent, c.Total, c.Hostname, stored.List(c.Attributes, stored.Attribute.Value), c.Region, c.Zone,
		(*Window)(c.Unavailability), c.Active, stored.List(c.Used, loadUsed), c.ResourceVersion, stored.List(c.Operations, loadReported),
	}
}

func storeUpdateAgent(c UpdateAgent) stored.UpdateAgent {
	return stored.UpdateAgent{
		Agent: c.Agent, Total: c.Total, Hostname: c.Hostname, Region: c.Region, Zone: c.Zone, Attributes: stored.List(c.Attributes, stored.AttributeOf),
		ResourceVersion: c.ResourceVersion, Operations: stored.List(c.Operations, storeReported),
	}
}

func loadUpdateAgent(c stored.UpdateAgent) UpdateAgent {
	return UpdateAgent{
		c.Agent, c.Total, c.Hostname, c.Region, c.Zone, stored.List(c.Attributes, stored.Attribute.Value),
		c.ResourceVersion, stored.List(c.Operations, loadReported),
	}
}

func storeAddProvider(c AddProvider) stored.AddProvider {
	return stored.AddProvider{Agent: c.Agent, Total: c.Total, Used: stored.List(c.Used, storeUsed), Operations: stored.List(c.Operations, storeReported)}
}

func loadAddProvider(c stored.AddProvider) AddProvider {
	return AddProvider{c.Agent, c.Total, stored.List(c.Used, loadUsed), stored.List(c.Operations, loadReported)}
}

func storeUsed(h Holding) stored.Used { return stored.Used(h) }
func loadUsed(h stored.Used) Holding  { return Holding(h) }

func storeReported(r ReportedOperation) stored.ReportedOperation {
	return stored.ReportedOperation{
		ID: r.ID, Framework: r.Framework, Role: r.Role, ResourceVersion: r.ResourceVersion, State: string(r.State),
		Operation: stored.Optional(r.Operation, stored.OperationOf), Converted: r.Converted, Message: r.Message,
	}
}

func loadReported(r stored.ReportedOperation) ReportedOperation {
	return ReportedOperation{
		ID: r.ID, Framework: r.Framework, Role: r.Role, ResourceVersion: r.ResourceVersion, State: OperationState(r.State), Operation: stored.Optional(r.Operation, stored.Operation.Value), Converted: r.Converted, Message: r.Message,
	}
}

func storeSetUnavailability(c SetUnavailability) stored.SetUnavailability {
	return stored.SetUnavailability{Agent: c.Agent, Unavailability: (*stored.Window)(c.Unavailability)}
}

func loadSetUnavailability(c stored.SetUnavailability) SetUnavailability {
	return SetUnavailability{c.Agent, (*Window)(c.Unavailability)}
}

func storeAddFramework(c AddFramework) stored.AddFramework {
	return stored.AddFramework{
		Framework: c.Framework, Roles: c.Roles, Capabilities: stored.List(c.Capabilities, ledger.StoreCapability), Suppressed: c.Suppressed,
		MinAllocatable: c.MinAllocatable, Constraints: ledger.StoreConstraints(c.Constraints), RefinedReservations: c.RefinedReservations,
		Active: c.Active, Used: stored.List(c.Used, storeUsed),
	}
}

func loadAddFramework(c stored.AddFramework) AddFramework {
	return AddFramework{
		c.Framework, c.Roles, stored.List(c.Capabilities, ledger.LoadCapability), c.Suppressed, c.MinAllocatable,
		ledger.LoadConstraints(c.Constraints), c.RefinedReservations, c.Active, stored.List(c.Used, loadUsed),
	}
}

func storeAccept(c Accept) stored.Accept {
	return stored.Accept{
		Framework: c.Framework, Offers: c.Offers, Operations: stored.List(c.Operations, stored.OperationOf),
		Use: stored.List(c.Use, func(l Launch) stored.Launch { return stored.Launch(l) }), RefuseSeconds: c.RefuseSeconds, Confirmed: c.Confirmed,
	}
}

func loadAccept(c stored.Accept) Accept {
	return Accept{
		c.Framework, c.Offers, stored.List(c.Operations, stored.Operation.Value),
		stored.List(c.Use, func(l stored.Launch) Launch { return Launch(l) }), c.RefuseSeconds, c.Confirmed,
	}
}

func storeApply(c Apply) stored.Apply {
	return stored.Apply{
		Agent: c.Agent, Framework: c.Framework, Role: c.Role, Operations: stored.List(c.Operations, stored.OperationOf), Confirmed: c.Confirmed, Rescind: c.Rescind,
	}
}

func loadApply(c stored.Apply) Apply {
	return Apply{c.Agent, c.Framework, c.Role, stored.List(c.Operations, stored.Operation.Value), c.Confirmed, c.Rescind}
}

func storeConvert(c Convert) stored.Convert {
	return stored.Convert{Framework: c.Framework, Agent: c.Agent, Role: c.Role, Conversions: stored.List(c.Conversions, stored.ConversionOf)}
}

func loadConvert(c stored.Convert) Convert {
	return Convert{c.Framework, c.Agent, c.Role, stored.List(c.Conversions, stored.Conversion.Value)}
}

func storeUpdateOperation(c UpdateOperation) stored.UpdateOperation {
	return stored.UpdateOperation{
		Agent: c.Agent, Framework: c.Framework, ID: c.ID, ResourceVersion: c.ResourceVersion, State: string(c.State), Converted: c.Converted, Message: c.Message,
	}
}

func loadUpdateOperation(c stored.UpdateOperation) UpdateOperation {
	return UpdateOperation{c.Agent, c.Framework, c.ID, c.ResourceVersion, OperationState(c.State), c.Converted, c.Message}
}

func storeReconcile(c ReconcileOperations) stored.ReconcileOperations {
	return stored.ReconcileOperations{Framework: c.Framework, Operations: stored.List(c.Operations, func(q Inquiry) stored.Inquiry { return stored.Inquiry(q) }), After: c.After}
}

func loadReconcile(c stored.ReconcileOperations) ReconcileOperations {
	return ReconcileOperations{c.Framework, stored.List(c.Operations, func(q stored.Inquiry) Inquiry { return Inquiry(q) }), c.After}
}

func storeConfigure(c Configure) stored.Configure {
	return stored.Configure{
		MinAllocatable: c.MinAllocatable, FairnessExcludes: c.FairnessExcludes, FilterGPUResources: c.FilterGPUResources, Region: c.Region,
		AllocationIntervalSeconds: c.AllocationIntervalSeconds, NestedQuota: c.NestedQuota, OfferTimeoutSeconds: c.OfferTimeoutSeconds,
		AgentReregisterTimeoutSeconds: c.AgentReregisterTimeoutSeconds, RecoveryRemovalLimit: c.RecoveryRemovalLimit,
		RemovalsPerSecond: c.RemovalsPerSecond, Oversubscription: (*stored.Oversubscription)(c.Oversubscription),
		DeviceResources: stored.UnlessNil(c.DeviceResources), PreemptForFairShare: c.PreemptForFairShare,
		MinRunSeconds: c.MinRunSeconds, EvictionAlarmSeconds: c.EvictionAlarmSeconds, ShareHalfLifeSeconds: c.ShareHalfLifeSeconds,
	}
}

func loadConfigure(c stored.Configure) Configure {
	return Configure{
		c.MinAllocatable, c.FairnessExcludes, c.FilterGPUResources, c.Region, c.AllocationIntervalSeconds, c.NestedQuota, c.OfferTimeoutSeconds,
		c.AgentReregisterTimeoutSeconds, c.RecoveryRemovalLimit, c.RemovalsPerSecond, (*Oversubscription)(c.Oversubscription),
		stored.OrNil(c.DeviceResources), c.PreemptForFairShare, c.MinRunSeconds, c.EvictionAlarmSeconds, c.ShareHalfLifeSeconds,
	}
}

func storeUpdateFramework(c UpdateFramework) stored.UpdateFramework {
	return ledger.StoreSpec(ledger.FrameworkSpec(c))
}
func loadUpdateFramework(c stored.UpdateFramework) UpdateFramework {
	return UpdateFramework(ledger.LoadSpec(c))
}

func storeUnreserveCommand(c Unreserve) stored.Unreserve {
	return ledger.StoreUnreserve(ledger.UnreserveRequest(c))
}
func loadUnreserveCommand(c stored.Unreserve) Unreserve { return Unreserve(ledger.LoadUnreserve(c)) }

func storeAddRequest(c AddRequest) stored.AddRequest {
	return ledger.StoreRequestSpec(ledger.RequestSpec(c))
}
func loadAddRequest(c stored.AddRequest) AddRequest { return AddRequest(ledger.LoadRequestSpec(c)) }
