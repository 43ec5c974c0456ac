package check

import (
	"slices"
	"testing"

	"github.com/allot/allot/jepsen/internal/history"
)

func TestAgreed(t *testing.T) {
	messages := func() []history.Message {
		return []history.Message{{Index: 3, Digest: "x", Offers: []uint64{1}}, {Index: 5, Digest: "y"}, {Index: 8, Digest: "z", Offers: []uint64{2, 3}}}
	}
	good := func() *history.History {
		return &history.History{
			Ledgers: []history.Ledger{{Node: "n1", Index: 5, Digest: "p"}, {Node: "n2", Index: 5, Digest: "p"}, {Node: "n3", Index: 8, Digest: "q"}},
			Hashes:  []history.Hashes{{Index: 5, ByNode: map[string]string{"n1": "h", "n2": "h", "n3": "h"}}},
			Streams: []history.Stream{{Node: "n1", After: 2, Messages: messages()}, {Node: "n2", After: 3, Messages: messages()[1:]}},
			Readers: []history.Reader{{Name: "r", Events: []history.Event{{Offer: "o1"}, {Offer: "o2"}, {Rescind: true, Offer: "o1"}}}},
			End:     &history.End{Ledger: history.Ledger{Offers: []string{"o2"}}},
		}
	}
	hears := func(event history.Event) func(*history.History) {
		return func(h *history.History) { h.Readers[0].Events = append(h.Readers[0].Events, event) }
	}
	judges(t, Agreed, good, map[string]flaw{
		"unequal states":         {"different states", func(h *history.History) { h.Ledgers[1].Digest = "q" }},
		"unequal hashes":         {"the hashes are", func(h *history.History) { h.Hashes[0].ByNode["n2"] = "i" }},
		"unequal events":         {"not those on another node", func(h *history.History) { h.Streams[1].Messages[0].Digest = "w" }},
		"a gap within a stream":  {"a gap or a repeat", func(h *history.History) { h.Streams[0].Messages = slices.Delete(messages(), 1, 2) }},
		"a gap after a cursor":   {"a gap or a repeat", func(h *history.History) { h.Streams[1].Messages = messages()[2:] }},
		"a repeat of the cursor": {"a gap or a repeat", func(h *history.History) { h.Streams[1].Messages = messages() }},
		"a gap on every node":    {"from offer 1 to 3", func(h *history.History) { h.Streams[0].Messages[2].Offers = []uint64{3} }},
		"an offer heard twice":   {"twice", hears(history.Event{Offer: "o2"})},
		"a rescind of nothing":   {"never that offer", hears(history.Event{Rescind: true, Offer: "o9"})},
		"a false rescind":        {"offer o2 stands", hears(history.Event{Rescind: true, Offer: "o2"})},
		"an offer never heard":   {"offer o3 stands", func(h *history.History) { h.End.Ledger.Offers = []string{"o3"} }},
	})
}
