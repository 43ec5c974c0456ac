package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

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
		Short:   "Show the nodes, the leader and the master",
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
	case !slices.ContainsFunc(s.Nodes, func(n nodeStatus) bool { return n.Err == nil }):
		return errors.New("no node answers; check --endpoints or ALLOT_ENDPOINTS")
	case !slices.ContainsFunc(s.Nodes, func(n nodeStatus) bool { return n.Leader != "" }):
		return errors.New("there is no leader: an election is under way, or too few nodes are up")
	}
	master, err := r.Master(ctx)
	if err == nil {
		s.Master = &master
	}
	return err
}

func (s *clusterStatus) print(cmd *cobra.Command) error {
	var rows [][]string
	for _, n := range s.Nodes {
		row := []string{n.Endpoint, n.ID, n.Role, n.Leader, strconv.FormatUint(n.Term, 10), strconv.FormatUint(n.AppliedIndex, 10)}
		if n.Err != nil {
			row = []string{n.Endpoint, "", "unreachable", "", "", ""}
			defer cmd.PrintErrln(printable(n.Error))
		}
		rows = append(rows, row)
	}
	out := cmd.OutOrStdout()
	if err := printTable(out, []string{"ENDPOINT", "NODE", "ROLE", "LEADER", "TERM", "APPLIED"}, rows); err != nil || s.Master == nil {
		return err
	}
	if s.Master.Epoch == 0 {
		fmt.Fprintln(out, "\nNo master has opened a session.")
	} else {
		fmt.Fprintf(out, "\nThe master has epoch %d.\n", s.Master.Epoch)
	}
	return nil
}
