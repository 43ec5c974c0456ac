package cluster

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/cluster/internal/nodeid"
	"github.com/allot/allot/fsm"
)

func newIncarnation() string { return nodeid.Random(10) }

// Restore replaces the cluster's state with a backup, all or nothing, and begins
// an incarnation. A repeat with the same incarnation does nothing.
func (n *Node) Restore(ctx context.Context, incarnation string, backup []byte) error {
	if incarnation == "" {
		incarnation = newIncarnation()
	}
	if len(incarnation) < 10 || len(incarnation) > 26 || strings.Trim(incarnation, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return allocator.CodeInvalid.Errorf("incarnation: want 10 to 26 random lower-case letters and digits")
	}
	lt, err := n.serving()
	if err != nil {
		return err
	}
	lt.restoring.Lock()
	defer lt.restoring.Unlock()
	present, err := n.Read(ctx)
	if err != nil || present.Incarnation == incarnation {
		return err
	}
	view, err := fsm.Inspect(bytes.NewReader(backup))
	switch {
	case err != nil:
		return allocator.CodeInvalid.Errorf("%v", err)
	case view.Format > present.Format:
		return allocator.CodeInvalid.Errorf("the backup is in format %d, and not every member reads that yet", view.Format)
	}
	change := n.describeChange(ctx, api.ChangeRestore, "cluster", describeState(present), describeState(view))
	parts := slices.Collect(slices.Chunk(backup, fullEntryBytes))
	for i, data := range parts {
		part := fsm.RestorePart{Incarnation: incarnation, Number: i, Data: data, Last: i == len(parts)-1}
		outcomes, err := lt.commit(fsm.Entry{Restore: &part, Change: change})
		switch {
		case err != nil && !part.Last:
			return allocator.CodeUnavailable.Errorf("the restore was interrupted, and has changed nothing: %v", err)
		case err != nil:
			return n.classifyWriteError(err)
		case outcomes[0].Refusal != nil:
			return outcomes[0].Refusal
		}
	}
	n.log.Warn("restored a backup; every session has ended", "incarnation", incarnation)
	return nil
}

func describeState(view *fsm.View) string {
	return fmt.Sprintf("index %d of %s", view.Index, view.Incarnation)
}
