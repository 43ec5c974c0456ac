package transport

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/internal/strictjson"
)

func (x *exchange) commands() error {
	if _, err := x.parameters(); err != nil {
		return err
	}
	body, err := x.readBody(x.requests)
	if err != nil {
		return err
	}
	// A batch is tried first, since looking for "op" would read all of one.
	request, err := parseBatch(body)
	if err != nil {
		if op, _ := strictjson.Member(body, "op"); op != nil {
			return x.command(body)
		}
		return err
	}
	if refusal := x.permitSession(request.Session); refusal != nil {
		return refusal
	}
	// The commands are parsed only if this node leads. A follower forwards the body as it is.
	batch := sync.OnceValue(func() api.Batch { return request.batch(x.permit) })
	return x.serveAtLeader(body, func(ctx context.Context) error {
		reply, err := x.node.Submit(ctx, batch())
		if err != nil {
			return err
		}
		return x.ok(reply)
	})
}

func (x *exchange) command(body []byte) error {
	step := x.permit(parseStep(body, false))
	if step.Malformed != nil {
		return step.Malformed
	}
	// The format is checked here, because a leader of an older version would only say that the command is unknown.
	tooNew := func() *allocator.Error { return step.Admit(x.node.FSM().Format()) }
	if tooNew() != nil {
		if err := x.withTimeout(x.r.Context(), func(ctx context.Context) error { return x.catchUp(ctx, "/v1/master") }); err != nil {
			return err
		}
		if refusal := tooNew(); refusal != nil {
			return refusal
		}
	}
	return x.serveAtLeader(body, func(ctx context.Context) error {
		reply, err := x.node.Submit(ctx, api.Batch{Steps: []api.Step{step}})
		if err != nil {
			return err
		}
		if refusal := reply.Results[0].Error; refusal != nil {
			return refusal
		}
		return x.ok(api.Indexed[api.Result]{Index: reply.Index, Value: reply.Results[0]})
	})
}

type batchRequest struct {
	Session    *string          `json:"session"`
	Sequence   *uint64          `json:"sequence"`
	Unanswered int              `json:"unanswered"`
	Commands   []jsontext.Value `json:"commands"`
}

// batchDecoding stops at the first command too many, since a body has room for millions.
var batchDecoding = json.JoinOptions(json.RejectUnknownMembers(true), json.WithUnmarshalers(json.UnmarshalFromFunc(
	func(dec *jsontext.Decoder, _ *jsontext.Value) error {
		if _, before := dec.StackIndex(dec.StackDepth()); before >= api.MaxBatchCommands {
			return allocator.CodeTooLarge
		}
		return errors.ErrUnsupported // which leaves it to the usual decoding
	})))

func parseBatch(body []byte) (request batchRequest, err error) {
	err = json.Unmarshal(body, &request, batchDecoding)
	// A syntax error in one command must not refuse the others, so the batch is parsed again leniently.
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && strings.HasPrefix(string(syntax.JSONPointer), "/commands/") {
		request = batchRequest{}
		err = json.Unmarshal(body, &request, batchDecoding, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	}
	if err == nil && request.Commands == nil {
		err = errors.New("commands: this field is required")
	}
	switch {
	case errors.Is(err, allocator.CodeTooLarge):
		return request, allocator.CodeTooLarge.Errorf("commands: there are more than %d", api.MaxBatchCommands)
	case err != nil:
		return request, allocator.CodeInvalid.Errorf(`%v (a body is one command, with "op", or a batch, with "commands")`, strictjson.Explain(err))
	case request.Session != nil && (*request.Session == "" || len(*request.Session) > api.MaxKeyBytes):
		return request, allocator.CodeInvalid.Errorf("session: want a token from %s", api.OpOpenSession)
	case (request.Session == nil) != (request.Sequence == nil):
		return request, allocator.CodeInvalid.Errorf("session and sequence: give both or neither")
	case request.Unanswered < 0 || request.Unanswered >= api.Window || request.Unanswered > 0 && request.Session == nil:
		return request, allocator.CodeInvalid.Errorf("unanswered: want 0 to %d, and a session", api.Window-1)
	}
	return request, nil
}

func (r batchRequest) batch(permit func(api.Step) api.Step) api.Batch {
	batch := api.Batch{Unanswered: r.Unanswered, Steps: make([]api.Step, len(r.Commands))}
	inParallel(len(r.Commands), func(i int) {
		batch.Steps[i] = parseStep(r.Commands[i], r.Session != nil)
		// The digest must not depend on white space or the order of fields, in which a repeat
		// may differ. A command that is too malformed to normalize is hashed as it is.
		_ = r.Commands[i].Format(jsontext.ReorderRawObjects(true))
	})
	digest := sha256.New()
	for i, command := range r.Commands {
		batch.Steps[i] = permit(batch.Steps[i])
		digest.Write(append(command, '\n'))
	}
	if r.Session != nil {
		batch.Session, batch.Sequence, batch.Digest = *r.Session, *r.Sequence, digest.Sum(nil)[:16]
	}
	return batch
}

func parseStep(data []byte, inSession bool) (step api.Step) {
	command := new(allocator.Envelope)
	err := command.UnmarshalJSON(data)
	if err == nil {
		return api.Step{Command: command}
	}
	value, _ := strictjson.Member(data, "op") // If this fails, so has UnmarshalJSON, with a better message.
	switch op := string(bytes.Trim(value, `"`)); {
	case inSession && (op == api.OpOpenSession || op == api.OpCloseSession):
		err = errors.New("op: " + op + " cannot be sent within a session")
	case op == api.OpOpenSession:
		if step.Open, err = strictjson.Unmarshal[*api.OpenSession](data); err == nil {
			err = step.Open.Check()
		}
	case op == api.OpCloseSession:
		step.Close, err = strictjson.Unmarshal[*api.CloseSession](data)
	}
	if err != nil {
		code, _ := errors.AsType[allocator.Code](err)
		return api.Step{Malformed: cmp.Or(code, allocator.CodeInvalid).Errorf("%.1000s", err)}
	}
	return step
}
