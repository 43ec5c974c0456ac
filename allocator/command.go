package allocator

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/allot/allot/allocator/internal/bulk"
	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/internal/strictjson"
)

// A Command is a change to the allocator's state. It takes full effect or none.
//
// In JSON, a field is required unless it is tagged omitzero.
type Command interface {
	// Op returns the command's name in JSON, such as "add_agent".
	Op() string
	// check reports what is wrong whatever the state. It runs before the log and never
	// on a replica, so its limits and its wording may change without a new format.
	check() error
	// apply runs a checked command. It changes nothing before its last chance to fail.
	apply(*ledger.State) error
}

// An Envelope carries any command through JSON, where the field "op" names it,
// and through the log.
type Envelope struct {
	Command Command
}

// commandEncoding writes plain resources as text, a quarter of the bytes that the leader has to read.
var commandEncoding = json.JoinOptions(json.FormatNilSliceAsNull(true), json.WithMarshalers(json.MarshalToFunc(
	func(enc *jsontext.Encoder, bag resources.Bag) error {
		text, plain := bag.PlainText()
		if !plain {
			return errors.ErrUnsupported // which leaves it to the bag's own method
		}
		return enc.WriteToken(jsontext.String(text))
	})))

// MarshalJSON fails with an [*Error] if the command is malformed.
func (e Envelope) MarshalJSON() ([]byte, error) {
	if e.Command == nil {
		return nil, CodeInvalid.Errorf("there is no command")
	}
	if err := e.Command.check(); err != nil {
		return nil, err
	}
	fields, err := json.Marshal(e.Command, commandEncoding)
	if err != nil {
		return nil, CodeInvalid.Errorf("%v", strictjson.Explain(err))
	}
	head := `{"op":"` + e.Command.Op() + `"`
	if len(fields) > len("{}") {
		head += ","
	}
	return append([]byte(head), fields[1:]...), nil
}

// UnmarshalJSON fails with an [*Error] that names the field if the command is malformed.
func (e *Envelope) UnmarshalJSON(data []byte) error {
	if err := bulk.Check(data); err != nil {
		return CodeTooLarge.Errorf("%v", err)
	}
	command, err := parseCommand(data)
	if err != nil {
		return CodeInvalid.Errorf("%v", err)
	}
	e.Command = command
	return command.check()
}

func parseCommand(data []byte) (Command, error) {
	// The name nearly always comes first, as MarshalJSON puts it.
	if rest, first := bytes.CutPrefix(data, []byte(`{"op":"`)); first {
		if op, _, _ := bytes.Cut(rest, []byte(`"`)); forms[string(op)] != nil {
			return forms[string(op)].fromJSON(data)
		}
	}
	value, err := strictjson.Member(data, "op")
	if err != nil {
		return nil, err
	}
	var op string
	if json.Unmarshal(value, &op) != nil {
		return nil, errors.New(`op: want the name of a command, such as "add_agent"`)
	}
	form, known := forms[op]
	if !known {
		return nil, fmt.Errorf("op: %.64q is not a command of the allocator", op)
	}
	return form.fromJSON(data)
}

// Admit returns a refusal if a format does not have the command.
func (e Envelope) Admit(format uint32) *Error {
	since := max(forms[e.Command.Op()].since, uint32(newestField(e.Command)))
	if since > format {
		return CodeInvalid.Errorf(`op: %s needs format %d, and the cluster stays in format %d until every member has been upgraded; see "allot member list"`,
			e.Command.Op(), since, format)
	}
	return nil
}

// newestField is the gate of the newest field that is set in a command of the first format, or zero.
func newestField(command Command) ledger.Gate {
	switch c := command.(type) {
	case ReconcileOperations:
		if c.After != "" {
			return ledger.BoundedEntries
		}
	case Release:
		if c.Requeue != nil {
			return ledger.HasRequests
		}
	case Configure:
		if c.DeviceResources != nil || c.PreemptForFairShare != nil || cmp.Or(c.MinRunSeconds, c.EvictionAlarmSeconds, c.ShareHalfLifeSeconds) != nil {
			return ledger.HasRequests
		}
	}
	return 0
}
