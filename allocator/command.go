package allocator

import (
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/internal/codec"
	"github.com/allot/allot/internal/strictjson"
)

// A Command is a change to the allocator's state. It takes full effect or none.
//
// The JSON names of a command's fields are also its names in the log. A field
// is required unless it is tagged omitzero.
type Command interface {
	// Op returns the command's name in JSON, such as "add_agent".
	Op() string
	// check reports what is wrong whatever the state.
	check() error
	// apply runs a checked command. It changes nothing before its last chance to fail.
	apply(*State) error
}

// Result is what a command that took effect has to say.
type Result struct{}

// An Envelope carries any command through JSON, where the field "op" names it,
// and through the log.
type Envelope struct {
	Command Command
}

// form is the two encodings of one type of command.
type form struct {
	fromJSON   func([]byte) (Command, error)
	fromBinary func([]byte) (Command, error)
}

var forms = map[string]form{}

type named[C Command] struct {
	Op      string `json:"op"`
	Command C      `json:",embed"`
}

// register makes a type of command readable. Each file does so for its own.
func register[C Command]() {
	var zero C
	forms[zero.Op()] = form{
		fromJSON: func(data []byte) (Command, error) {
			n, err := strictjson.Unmarshal[named[C]](data)
			return n.Command, err
		},
		fromBinary: func(data []byte) (Command, error) { return codec.Unmarshal[C](data) },
	}
}

// MarshalJSON fails with an [*Error] if the command is malformed.
func (e Envelope) MarshalJSON() ([]byte, error) {
	if e.Command == nil {
		return nil, CodeInvalid.Errorf("there is no command")
	}
	if err := e.Command.check(); err != nil {
		return nil, err
	}
	fields, err := json.Marshal(e.Command, json.FormatNilSliceAsNull(true))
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
	command, err := parseCommand(data)
	if err != nil {
		return CodeInvalid.Errorf("%v", err)
	}
	e.Command = command
	return command.check()
}

func parseCommand(data []byte) (Command, error) {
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

type storedCommand struct {
	Op     string             `msgpack:"op"`
	Fields msgpack.RawMessage `msgpack:"fields"`
}

// MarshalBinary returns the form that the log holds.
func (e Envelope) MarshalBinary() ([]byte, error) {
	fields, err := codec.Marshal(e.Command)
	if err != nil {
		return nil, err
	}
	return codec.Marshal(storedCommand{e.Command.Op(), fields})
}

// UnmarshalBinary reads the form that the log holds. It must not be given untrusted input.
func (e *Envelope) UnmarshalBinary(data []byte) error {
	stored, err := codec.Unmarshal[storedCommand](data)
	if err != nil {
		return err
	}
	form, known := forms[stored.Op]
	if !known {
		return fmt.Errorf("unknown command %q", stored.Op)
	}
	e.Command, err = form.fromBinary(stored.Fields)
	return err
}

func checkID(field, id string) error { return invalid(field, resources.CheckID(id)) }

func checkOptionalID(field, id string) error {
	if id == "" {
		return nil
	}
	return checkID(field, id)
}

func checkRole(field, role string) error { return invalid(field, resources.CheckRole(role)) }

// checkHolder checks the three fields that say whose resources a command means.
func checkHolder(framework, agent, role string) error {
	return first(checkID("framework", framework), checkID("agent", agent), checkRole("role", role))
}

// checkText refuses free text that JSON cannot carry. A state that held any could not be saved or read.
func checkText(field string, texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return CodeInvalid.Errorf("%s: %.64q is not UTF-8", field, text)
		}
	}
	return nil
}

func checkFinite(field string, v float64) error {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return CodeInvalid.Errorf("%s: %v is not a finite number", field, v)
	}
	return nil
}

// year bounds every duration that a command can give.
const year = 365 * 24 * time.Hour

// duration converts seconds that are not negative, up to a year.
func duration(seconds float64) time.Duration {
	return time.Duration(math.Round(min(seconds, year.Seconds()) * float64(time.Second)))
}
