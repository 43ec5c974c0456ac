package fsm

import (
	"bytes"
	"cmp"
	"io"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/api"
)

// A replica is a state machine with a log that the test writes.
type replica struct {
	*FSM
	t      require.TestingT
	index  uint64
	term   uint64
	now    time.Duration
	work   int // of an entry, or zero for the default
	halted error
}

func newReplica(t require.TestingT) *replica {
	r := &replica{t: t, term: 1}
	r.FSM = New(func(err error) { r.halted = err })
	r.commit(Entry{Incarnation: "test", Format: Format})
	return r
}

func (r *replica) commit(entry Entry) []Outcome {
	if entry.Version, entry.Time = r.Format(), r.now; entry.Version > firstFormat {
		entry.Work = cmp.Or(r.work, EntryWork)
	}
	data, err := entry.Encode()
	require.NoError(r.t, err)
	outcomes, applied := r.applyData(data).([]Outcome)
	require.True(r.t, applied, "%v", r.halted)
	return outcomes
}

func (r *replica) applyData(data []byte) any {
	r.index++
	return r.Apply(&raft.Log{Index: r.index, Term: r.term, Data: data})
}

func (r *replica) submit(batch api.Batch) Outcome {
	for submission := r.begin(batch); ; {
		if outcome := r.proceed(submission); outcome.Refusal != nil {
			return outcome
		} else if submission.Take(outcome) {
			return Outcome{Reply: submission.Reply()}
		}
	}
}

func (r *replica) begin(batch api.Batch) *Submission {
	submission, err := NewSubmission(batch, r.Format())
	require.NoError(r.t, err)
	return submission
}

func (r *replica) next(submission *Submission) msgpack.RawMessage {
	part, err := submission.Next()
	require.NoError(r.t, err)
	return part
}

// proceed commits the next part of a batch.
func (r *replica) proceed(submission *Submission) Outcome {
	return r.commit(Entry{Batches: []msgpack.RawMessage{r.next(submission)}})[0]
}

func steps(commands ...allocator.Command) (steps []api.Step) {
	for _, command := range commands {
		steps = append(steps, api.Step{Command: &allocator.Envelope{Command: command}})
	}
	return steps
}

func (r *replica) do(commands ...allocator.Command) {
	for _, result := range r.submit(api.Batch{Steps: steps(commands...)}).Reply.Results {
		require.Nil(r.t, result.Error)
	}
}

func (r *replica) open(key string, epoch *uint64) api.Result {
	return r.submit(api.Batch{Steps: []api.Step{{Open: &api.OpenSession{Key: key, Epoch: epoch}}}}).Reply.Results[0]
}

func (r *replica) cycle(term uint64) {
	parts, err := r.View().Allocator.Plan(nil, nil).Split(1 << 20)
	require.NoError(r.t, err)
	for _, part := range parts {
		r.commit(Entry{Plan: part, Term: term})
	}
}

type sink struct{ bytes.Buffer }

func (*sink) ID() string    { return "test" }
func (*sink) Cancel() error { return nil }
func (*sink) Close() error  { return nil }

func (r *replica) save() []byte {
	frozen, err := r.Snapshot()
	require.NoError(r.t, err)
	var file sink
	require.NoError(r.t, frozen.Persist(&file))
	return file.Bytes()
}

func (r *replica) restore(file []byte) error { return r.Restore(io.NopCloser(bytes.NewReader(file))) }

// restart keeps only what a snapshot does.
func (r *replica) restart() {
	file := r.save()
	r.FSM = New(r.halt)
	require.NoError(r.t, r.restore(file))
}

func (r *replica) total() string {
	for _, a := range r.View().Allocator.Agents(allocator.Query{ID: addAgent.Agent}) {
		return a.Total.String()
	}
	return "unknown"
}

func (r *replica) eventsAfter(cursor string) (events []allocator.Event) {
	messages, _, err := r.Messages(cursor)
	require.NoError(r.t, err)
	for _, m := range messages {
		events = append(events, m.Events...)
	}
	return events
}

func types(events []allocator.Event) (list []allocator.EventType) {
	for _, e := range events {
		list = append(list, e.Type)
	}
	return list
}

var (
	addAgent     = allocator.AddAgent{Agent: "a", Total: resources.MustParse("cpus:1")}
	addFramework = allocator.AddFramework{Framework: "f", Roles: []string{"r"}}
	// oneMore shows in the agent's total how many times it was applied.
	oneMore = allocator.AddProvider{Agent: "a", Total: resources.MustParse("cpus:1")}
)
