package allocator

import (
	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/stored"
)

// commandTable has one row for each command. A command without a row cannot be parsed or logged.
// After a change, run "go generate ./client". The tests of docs/openapi.yaml demand a schema for each row.
var commandTable = []commandRow{
	row(formOf(storeAddAgent, loadAddAgent), masterOrAdmin, mesosMasterOnly,
		"registers an agent, with what runs on it."),
	row(formOf(storeUpdateAgent, loadUpdateAgent), masterOrAdmin, mesosMasterOnly,
		"changes an agent's total, hostname or attributes."),
	row(formOf(storeAddProvider, loadAddProvider), masterOrAdmin, mesosMasterOnly,
		"adds a resource provider's resources to an agent."),
	row(sameFields[RemoveAgent, stored.RemoveAgent](), masterOrAdmin, mesosMasterOnly,
		"removes an agent and all that is held on it."),
	row(sameFields[ActivateAgent, stored.AgentID](), masterOrAdmin, mesosAllowed,
		"restarts offers from an agent."),
	row(sameFields[DeactivateAgent, stored.AgentID](), masterOrAdmin, mesosAllowed,
		"stops offers from an agent."),
	row(sameFields[DrainAgent, stored.DrainAgent]().behind(ledger.KeepsOperatorSettings), masterOrAdmin, mesosAllowed,
		"keeps new work off an agent, and asks what runs there to leave."),
	row(sameFields[UndrainAgent, stored.AgentID]().behind(ledger.KeepsOperatorSettings), masterOrAdmin, mesosAllowed,
		"ends an agent's drain."),
	row(formOf(storeSetUnavailability, loadSetUnavailability), masterOrAdmin, mesosAllowed,
		"sets or clears an agent's maintenance window."),
	row(sameFields[AnswerInverseOffer, stored.AnswerInverseOffer](), masterOrAdmin, mesosAllowed,
		"answers an inverse offer."),

	row(formOf(storeAddFramework, loadAddFramework), masterOrAdmin, mesosMasterOnly,
		"registers a framework."),
	row(formOf(storeUpdateFramework, loadUpdateFramework), masterOrAdmin, mesosMasterOnly,
		"replaces a framework's roles, capabilities and constraints."),
	row(sameFields[RemoveFramework, stored.FrameworkID](), masterOrAdmin, mesosMasterOnly,
		"removes a framework and frees all that it holds."),
	row(sameFields[ActivateFramework, stored.FrameworkID](), masterOrAdmin, mesosAllowed,
		"restarts offers to a framework."),
	row(sameFields[DeactivateFramework, stored.FrameworkID](), masterOrAdmin, mesosAllowed,
		"stops offers to a framework."),
	row(sameFields[Suppress, stored.FrameworkRoles](), masterOrAdmin, mesosAllowed,
		"stops offers to some of a framework's roles."),
	row(sameFields[Revive, stored.FrameworkRoles](), masterOrAdmin, mesosAllowed,
		"ends suppression and drops filters."),

	row(formOf(storeAccept, loadAccept), masterOrAdmin, mesosMasterOnly,
		"answers offers by ID."),
	row(sameFields[Use, stored.Use](), masterOrAdmin, mesosMasterOnly,
		"allocates offered resources."),
	row(sameFields[Decline, stored.Decline](), masterOrAdmin, mesosMasterOnly,
		"returns offered resources."),
	row(sameFields[Release, stored.Release](), masterOrAdmin, mesosMasterOnly,
		"returns allocated resources."),

	row(formOf(storeAddRequest, loadAddRequest).behind(ledger.HasRequests), masterOrAdmin, mesosRefused,
		"asks for resources. Placement events answer it."),
	row(sameFields[UpdateRequest, stored.UpdateRequest]().behind(ledger.HasRequests), masterOrAdmin, mesosRefused,
		"reorders or scales a request."),
	row(sameFields[RemoveRequest, stored.RemoveRequest]().behind(ledger.HasRequests), masterOrAdmin, mesosAllowed,
		"drops a request's members that wait, and evicts those that run."),
	row(formOf(storeApply, loadApply), masterOrAdmin, mesosMasterOnly,
		"runs operations on offered or available resources."),
	row(formOf(storeConvert, loadConvert), masterOrAdmin, mesosMasterOnly,
		"replaces offered resources with others."),
	row(formOf(storeUnreserveCommand, loadUnreserveCommand), masterOrAdmin, mesosRefused,
		"gives up a role's dynamic reservations. [Client.WaitOperation] follows the result's ID."),
	row(sameFields[CancelUnreserve, stored.CancelUnreserve]().behind(ledger.RetryUnreserves), adminOnly, mesosAllowed,
		"ends a pending unreserve as FAILED."),
	row(formOf(storeUpdateOperation, loadUpdateOperation), masterOrAdmin, mesosMasterOnly,
		"passes on the status that an agent reports for an operation. A [Courier] does this by itself."),
	row(sameFields[AcknowledgeOperation, stored.AcknowledgeOperation](), masterOrAdmin, mesosAllowed,
		"deletes the record of an operation that has ended."),
	row(formOf(storeReconcile, loadReconcile), masterOrAdmin, mesosAllowed, noGeneratedMethod),
	row(sameFields[ResolveRecovery, stored.ResolveRecovery](), adminOnly, mesosAllowed,
		"decides about the agents that have not returned to a new master."),

	row(formOf(storeConfigure, loadConfigure), masterOrAdmin, mesosAllowed,
		"changes the cluster's settings."),
	row(sameFields[SetAllowlist, stored.SetAllowlist](), masterOrAdmin, mesosAllowed,
		"limits offers to some hostnames."),
	row(sameFields[SetWeights, stored.SetWeights](), masterOrAdmin, mesosAllowed,
		"sets the weights of roles."),
	row(sameFields[SetQuota, stored.SetQuota](), masterOrAdmin, mesosAllowed,
		"replaces a role's guarantees and limits."),
	row(sameFields[Pause, stored.Nothing](), adminOnly, mesosAllowed,
		"stops allocation cycles."),
	row(sameFields[Resume, stored.Nothing](), adminOnly, mesosAllowed,
		"restarts allocation cycles."),

	row(sameFields[useOffered, stored.UseOffered](), masterOrAdmin, mesosMasterOnly, noGeneratedMethod),
	row(sameFields[exclude, stored.Exclude](), masterOrAdmin, mesosMasterOnly, noGeneratedMethod),
	row(sameFields[clearPolicy, stored.Nothing](), masterOrAdmin, mesosAllowed, noGeneratedMethod),
}

// forms indexes the table by the commands' names.
var forms = func() map[string]*commandRow {
	byOp := map[string]*commandRow{}
	for i, r := range commandTable {
		byOp[r.zero.Op()] = &commandTable[i]
	}
	return byOp
}()

type commandRow struct {
	form
	permission permission
	mesos      mesosRule
	methodDoc  string
}

// row takes every column as an argument, so that a row which lacks one does not compile.
// The methodDoc is the comment of the command's method on client.Session, after the method's name.
func row(f form, p permission, m mesosRule, methodDoc string) commandRow {
	return commandRow{f, p, m, methodDoc}
}

// A permission says whose token may send a command.
type permission int

const (
	// adminOnly is for commands that overrule the cluster's safeguards, or stop it for everyone.
	adminOnly permission = iota
	masterOrAdmin
)

// A mesosRule says who may send a command while the ledger mirrors a Mesos master.
// Replicas apply it, so changing the rule of a released command needs a new format.
type mesosRule int

const (
	// mesosMasterOnly is for commands that change what the Mesos master also records: agents,
	// frameworks, totals and holdings. From another sender they would make the two disagree.
	mesosMasterOnly mesosRule = iota
	// mesosAllowed is for commands that the Mesos master need not know about.
	mesosAllowed
	// mesosRefused is for commands that cannot work with a Mesos master, whoever sends
	// them. Their apply must begin by returning [ledger.NotWithMesos], which a test checks.
	mesosRefused
)

// noGeneratedMethod marks a command that is unexported, or whose client method is written by hand.
const noGeneratedMethod = ""

// CommandInfo is what Allot's other packages need to know about a command. It may change in any release.
type CommandInfo struct {
	// Zero is the zero value of the command's type.
	Zero Command
	// AdminOnly is false if a master's token may send the command too.
	AdminOnly bool
	// MethodDoc is the comment of the generated client method, or empty if none is generated.
	MethodDoc string
}

// Commands describes every command. It may change in any release.
func Commands() []CommandInfo {
	all := make([]CommandInfo, len(commandTable))
	for i, r := range commandTable {
		all[i] = CommandInfo{r.zero, r.permission == adminOnly, r.methodDoc}
	}
	return all
}
