package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// A server cannot be told to take a snapshot, and only its log says when it does. These are Raft's words.
const (
	snapshotBegins = "starting snapshot up to"
	snapshotEnds   = "snapshot complete up to"
	restoreBegins  = "starting restore from snapshot"
	restoreEnds    = "restored from snapshot"
)

// logged returns when a node first said something after a time, or zero if it has not.
func (p *process) logged(message string, after time.Time) time.Time {
	for line := range strings.Lines(p.log()) {
		stamp, said, _ := strings.Cut(line, " ")
		at, err := time.Parse("2006-01-02T15:04:05.000Z0700", stamp)
		if err == nil && !at.Before(after) && strings.Contains(said, message) {
			return at
		}
	}
	return time.Time{}
}

// snapshot fills the log until a node takes a snapshot. The window leaves out the last of the filling.
func (c *allotCluster) snapshot(ctx context.Context, node *process) (w window, err error) {
	var began time.Time
	for start := time.Now(); began.IsZero(); began = node.logged(snapshotBegins, start) {
		if err := c.write(ctx, fullBatch); err != nil {
			return w, err
		}
	}
	w.from = time.Now()
	err = await(ctx, "the snapshot to end", func(context.Context) bool {
		w.to = node.logged(snapshotEnds, began)
		return !w.to.IsZero()
	})
	return w, err
}

// measureRestart restarts a node that has just taken a snapshot, and so has little log to replay.
func (c *allotCluster) measureRestart(ctx context.Context, node, rounds int) ([]row, error) {
	before, p := c.client.Status(ctx)[node], c.nodes[node]
	metrics, err := fetch(ctx, http.MethodGet, before.Endpoint+"/metrics", "")
	if err = errors.Join(before.Err, err); err != nil {
		return nil, err
	}
	var size float64
	_, value, _ := strings.Cut(metrics, "\nallot_raft_snapshot_bytes ")
	if _, err := fmt.Sscan(value, &size); err != nil {
		return nil, fmt.Errorf("reading the snapshot's size from the metrics: %w", err)
	}
	var restores, restarts []float64
	for range rounds {
		p.kill()
		start := time.Now()
		if err := p.start(ctx); err != nil {
			return nil, err
		}
		err := await(ctx, "the restart", func(ctx context.Context) bool {
			s := c.client.Status(ctx)[node]
			return s.Leader != "" && s.AppliedIndex >= before.AppliedIndex
		})
		if err != nil {
			return nil, err
		}
		restarts = append(restarts, time.Since(start).Seconds())
		began, ended := p.logged(restoreBegins, time.Time{}), p.logged(restoreEnds, time.Time{})
		if began.IsZero() || ended.IsZero() {
			return nil, errors.New("the node has not logged the restoring of its snapshot")
		}
		restores = append(restores, ended.Sub(began).Seconds())
	}
	return []row{
		{title: "Size of the snapshot", unit: mebibytes, allot: size / (1 << 20)},
		{title: "Restoring it", unit: seconds, allot: median(restores)},
		{title: "Restarting a node, until it has caught up", unit: seconds, allot: median(restarts)},
	}, nil
}
