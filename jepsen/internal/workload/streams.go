package workload

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/jepsen/internal/history"
)

// observe listens through the client library, which hides failovers and closes gaps from the state.
func (a actor) observe() {
	var place int
	a.recorder.With(func(h *history.History) {
		place, h.Readers = len(h.Readers), append(h.Readers, history.Reader{Name: a.name})
	})
	for event, err := range a.cluster.Events(a.ctx) {
		if err != nil && a.ctx.Err() == nil {
			a.recorder.Mishap(fmt.Sprint("the observer's events ended: ", err))
		}
		if rescind := event.Type == allocator.EventRescind; rescind || event.Type == allocator.EventOffer {
			a.recorder.With(func(h *history.History) {
				h.Readers[place].Events = append(h.Readers[place].Events, history.Event{Rescind: rescind, Offer: event.ID})
			})
		}
	}
}

// followRaw carries a cursor from node to node over plain HTTP, where each message shows its index.
func (a actor) followRaw() {
	for cursor := ""; a.pause(a.ctx, 50*time.Millisecond); {
		node := a.IntN(len(a.Endpoints))
		ctx, cancel := context.WithTimeout(a.ctx, time.Duration(300+a.IntN(1500))*time.Millisecond)
		cursor = a.stream(ctx, node, cursor)
		cancel()
	}
}

// stream returns the cursor to go on from.
func (a actor) stream(ctx context.Context, node int, cursor string) string {
	scheme := "http://"
	if a.TLS != nil {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+a.Endpoints[node]+"/v1/events?after="+cursor, nil)
	if err != nil {
		return cursor
	}
	response, err := a.http.Do(request)
	if err != nil {
		return cursor
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusGone {
		return ""
	}
	stream := history.Stream{Node: fmt.Sprint("n", node+1), After: lastNumber(cursor)}
	for lines := bufio.NewReader(response.Body); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		}
		if data, isData := strings.CutPrefix(line, "data:"); isData {
			var message api.Message
			if err := json.Unmarshal([]byte(data), &message); err != nil {
				a.recorder.Mishap(fmt.Sprintf("%s sent %q: %v", stream.Node, data, err))
			}
			if cursor == "" {
				stream.After = message.Index - 1
			}
			a.noteMembers(message)
			stream.Messages, cursor = append(stream.Messages, summarize(message, data)), message.Cursor
		}
	}
	if len(stream.Messages) > 0 {
		a.recorder.With(func(h *history.History) { h.Streams = append(h.Streams, stream) })
	}
	return cursor
}

func summarize(message api.Message, data string) history.Message {
	summary := history.Message{Index: message.Index}
	summary.Digest, _ = digest(data) // It has been read as JSON, so it is valid text.
	for _, event := range message.Events {
		summary.Fence = max(summary.Fence, event.Epoch)
		if event.Type == allocator.EventOffer {
			summary.Offers = append(summary.Offers, lastNumber(event.ID))
		}
	}
	return summary
}

// lastNumber is the index in a cursor, or the number in an offer's ID.
func lastNumber(text string) uint64 {
	number, _ := strconv.ParseUint(text[len(strings.TrimRight(text, "0123456789")):], 10, 64) // Without one it is 0.
	return number
}
