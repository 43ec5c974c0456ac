package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
)

func reservationsCommand() *cobra.Command {
	var repair bool
	var master string
	var operator *url.URL
	cmd := listing[allocator.Reservation]{
		name: "reservations", short: "List reservations, by agent and role",
		example: `  allot reservations --role db
  allot reservations --orphaned
  allot reservations --resurrected --repair --mesos http://master:5050`,
		filters: []string{"agent", "role"}, switches: []string{"orphaned", "resurrected"},
		list:   (*client.Client).Reservations,
		header: []string{"AGENT", "ROLE", "ORPHANED", "RESOURCES"},
		row: func(r allocator.Reservation) []string {
			return []string{r.Agent, r.Role, yesNo(r.Orphaned), r.Resources.String()}
		},
		act: func(cmd *cobra.Command, r remote, list []allocator.Reservation) (bool, error) {
			if !repair {
				return false, nil
			}
			return true, unreserveAgain(cmd, r, operator, list)
		},
	}.command()
	cmd.Flags().BoolVar(&repair, "repair", false, "with --resurrected, unreserve them again through the Mesos master")
	cmd.Flags().StringVar(&master, "mesos", "", "the Mesos master's `URL`, with user:password@ if it asks for them")
	cmd.MarkFlagsRequiredTogether("repair", "mesos")
	cmd.MarkFlagsMutuallyExclusive("repair", "stale")
	cmd.MarkFlagsMutuallyExclusive("repair", "json")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if resurrected, _ := cmd.Flags().GetBool("resurrected"); repair && !resurrected {
			return errors.New("repair: it needs --resurrected, since no other reservation is in need of repair")
		}
		base, err := url.Parse(master)
		if repair && (err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https") {
			return errors.New("mesos: want a URL such as http://master:5050")
		} else if repair {
			operator = base.JoinPath("api/v1")
		}
		return nil
	}
	return cmd
}

// unreserveAgain goes on past a refusal, so that one agent cannot block the rest.
func unreserveAgain(cmd *cobra.Command, r remote, operator *url.URL, list []allocator.Reservation) error {
	failed := 0
	for _, reservation := range slices.Backward(list) { // A refined reservation must go before the one that it refines.
		err := r.within(cmd.Context(), func(ctx context.Context) error { return unreserveThroughMesos(ctx, operator, reservation) })
		if err != nil {
			failed++
			say(cmd, "FAIL  %s on %s: %v", reservation.Resources, reservation.Agent, err)
		} else {
			say(cmd, "ok    %s on %s", reservation.Resources, reservation.Agent)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s could not be unreserved", failed, count(len(list), "reservation"))
	}
	say(cmd, "Unreserved %s.", count(len(list), "resurrected reservation"))
	return nil
}

func unreserveThroughMesos(ctx context.Context, operator *url.URL, r allocator.Reservation) error {
	var call struct {
		Type      string `json:"type"`
		Unreserve struct {
			Agent struct {
				Value string `json:"value"`
			} `json:"agent_id"`
			Resources resources.Bag `json:"resources"`
		} `json:"unreserve_resources"`
	}
	call.Type, call.Unreserve.Agent.Value, call.Unreserve.Resources = "UNRESERVE_RESOURCES", r.Agent, r.Resources
	body, err := json.Marshal(call)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, operator.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("the Mesos master did not answer: %s", err.Error())
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusAccepted {
		return nil
	}
	cause, _ := io.ReadAll(io.LimitReader(response.Body, 1000)) // The status says enough without it.
	return fmt.Errorf("the Mesos master answered %s: %s", response.Status, bytes.TrimSpace(cause))
}
