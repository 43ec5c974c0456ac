package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/client"
)

type clusterStatus struct {
	Nodes []nodeStatus `json:"nodes"`
	// Master is nil unless the cluster serves.
	Master *client.Master `json:"master,omitzero"`
}

type nodeStatus struct {
	client.NodeStatus
	Error string `json:"error,omitzero"`
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the nodes, the leader, alarms, and the master with its recovery",
		Long:    "Show what each endpoint says of itself. The exit status is 1 unless a leader serves.",
		Example: "  allot status --endpoints 127.0.0.1:7460,127.0.0.1:7461,127.0.0.1:7462",
		Args:    arguments(cobra.NoArgs),
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return remoteCommand(cmd, func(r remote, _ []string) error {
		var status clusterStatus
		err := r.within(cmd.Context(), func(ctx context.Context) error { return status.read(ctx, r) })
		if *asJSON {
			return errors.Join(printJSON(cmd.OutOrStdout(), status), err)
		}
		return errors.Join(status.print(cmd), err)
	})
}

func (s *clusterStatus) read(ctx context.Context, r remote) error {
	for _, node := range r.Status(ctx) {
		s.Nodes = append(s.Nodes, nodeStatus{NodeStatus: node})
		if node.Err != nil {
			s.Nodes[len(s.Nodes)-1].Error = node.Err.Error()
		}
	}
	switch {
	case !slices.ContainsFunc(s.Nodes, func(n nodeStatus) bool { return !errors.Is(n.Err, allocator.CodeUnauthenticated) }):
		return errors.New("every node turns this client away; check the token and --tls-ca")
	case !slices.ContainsFunc(s.Nodes, func(n nodeStatus) bool { return n.Err == nil }):
		return errors.New("no node answers; check --endpoints or ALLOT_ENDPOINTS")
	case s.clusters() > 1:
		return errors.New("these nodes are in different clusters: one has lost its data and formed its own, or an endpoint is wrong")
	case !slices.ContainsFunc(s.Nodes, func(n nodeStatus) bool { return n.Leader != "" }):
		return errors.New("there is no leader: an election is under way, or too few nodes are up")
	case slices.ContainsFunc(s.Nodes, func(n nodeStatus) bool { return n.Role == "leader" && n.Applying.Slow() }):
		return errors.New("the leader answers no reads or writes until it has finished applying")
	}
	master, err := r.Master(ctx)
	if err == nil {
		s.Master = &master
	}
	return err
}

func (s *clusterStatus) clusters() int {
	ids := map[string]bool{}
	for _, n := range s.Nodes {
		ids[n.Cluster] = true
	}
	delete(ids, "")
	return len(ids)
}

func (s *clusterStatus) print(cmd *cobra.Command) error {
	var rows [][]string
	for _, n := range s.Nodes {
		row := []string{n.Endpoint, n.ID, n.Role, n.Leader, n.Cluster, strconv.FormatUint(n.Term, 10), strconv.FormatUint(n.AppliedIndex, 10)}
		if n.Err != nil {
			row = []string{n.Endpoint, "", "unreachable", "", "", "", ""}
			defer cmd.PrintErrln(printable(n.Error))
		} else if n.Waiting != "" {
			row[2] = "waiting"
			defer cmd.PrintErrln(printable(n.ID + " is in no cluster: " + n.Waiting))
		}
		if applying := n.Applying; applying.Slow() {
			defer cmd.PrintErrln(printable(applying.Describe(n.ID)))
		}
		rows = append(rows, row)
	}
	out := cmd.OutOrStdout()
	if err := printTable(out, []string{"ENDPOINT", "NODE", "ROLE", "LEADER", "CLUSTER", "TERM", "APPLIED"}, rows); err != nil {
		return err
	}
	switch {
	case s.Master == nil:
	case s.Master.Epoch == 0:
		fmt.Fprintln(out, "\nNo master has opened a session.")
	default:
		fmt.Fprintf(out, "\n%s %s\n", printable(describeMaster(*s.Master)), describeRecovery(s.Master.Recovery))
	}
	for _, a := range s.alarms() {
		// The master's own account of that one says more.
		if a.Alarm != "recovery" || s.Master == nil {
			fmt.Fprintf(out, "\nALARM (%s): %s.\n%s", printable(a.Alarm), printable(a.Message), remedies[a.Alarm])
		}
	}
	return nil
}

var remedies = map[string]string{
	"divergence": "Replace the odd node's data, and then run \"allot verify\".\n",
	"eviction": "See \"allot evictions --state standing\". Have the master end the overdue executors and release them.\n" +
		"If their agent is dead, run \"allot agent remove\". If they just need longer to stop, raise eviction_alarm_seconds.\n",
	"resurrected": "See \"allot reservations --resurrected\", which can also repair them.\n",
	"unreserve":   "See \"allot operations\". Mend the agent, or give up with \"allot unreserve --cancel ID\".\n",
	api.AlarmLostWrites: "Keep the data directory of the node that \"allot member list\" shows as diverged: move it aside, and start that node again.\n" +
		"That clears the alarm. \"Lost writes\" in the operator's guide says how to get the writes back.\n",
	api.AlarmRolledBack: "It catches up by itself once a majority of the nodes is up without counting it.\n",
}

// alarms are those of the node that has got furthest, and the ones that are each other node's own.
func (s *clusterStatus) alarms() []client.Alarm {
	if len(s.Nodes) == 0 {
		return nil
	}
	alarms := slices.Clone(slices.MaxFunc(s.Nodes, func(a, b nodeStatus) int { return cmp.Compare(a.AppliedIndex, b.AppliedIndex) }).Alarms)
	for _, n := range s.Nodes {
		for _, a := range n.Alarms {
			if (a.Alarm == api.AlarmLostWrites || a.Alarm == api.AlarmRolledBack) && !slices.Contains(alarms, a) {
				alarms = append(alarms, a)
			}
		}
	}
	return alarms
}

func describeMaster(m client.Master) string {
	who := "master"
	if m.Name != "" {
		who += " " + m.Name
	}
	if m.Address != "" {
		who += " at " + m.Address
	}
	if m.LastHeardSeconds != nil {
		who += fmt.Sprintf(", heard %v ago,", time.Duration(*m.LastHeardSeconds)*time.Second)
	}
	if !m.Live {
		return fmt.Sprintf("No master leads. The last %s had epoch %d.", who, m.Epoch)
	}
	return fmt.Sprintf("The %s has epoch %d.", who, m.Epoch)
}

func describeRecovery(r allocator.Recovery) string {
	missing := describeMissing(r)
	switch r.State {
	case allocator.RecoveryWaiting:
		return fmt.Sprintf("Recovery is waiting:\n%s; %v left until removal.", missing, time.Duration(math.Ceil(r.SecondsLeft))*time.Second)
	case allocator.RecoveryAlarm:
		r.MissingFrameworks = 0 // The limit is on agents alone.
		return "Recovery needs a decision.\n\nALARM: " + describeMissing(r) + `, which is too many to remove unasked.
See "allot agents --state recovering", then run "allot recovery remove" or "allot recovery wait".`
	case allocator.RecoveryRemoving:
		return "Recovery is removing what is missing:\n" + missing + "."
	default:
		return "Recovery is complete."
	}
}

func describeMissing(r allocator.Recovery) string {
	var who []string
	if r.MissingAgents > 0 {
		who = append(who, fmt.Sprintf("%d of %s", r.MissingAgents, count(r.Agents, "agent")))
	}
	if r.MissingFrameworks > 0 {
		who = append(who, count(r.MissingFrameworks, "framework"))
	}
	if r.MissingAgents+r.MissingFrameworks == 1 {
		return who[0] + " has not returned"
	}
	return strings.Join(who, " and ") + " have not returned"
}
