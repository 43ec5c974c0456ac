package allocator

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/stored"
	"github.com/allot/allot/internal/codec"
	"github.com/allot/allot/internal/compact"
	"github.com/allot/allot/internal/strictjson"
)

// A form encodes and decodes one type of command, in JSON and in the log.
type form struct {
	zero        Command
	since       uint32 // the first format that has it
	fromJSON    func([]byte) (Command, error)
	toBinary    func(Command) ([]byte, error)
	fromBinary  func([]byte) (Command, error)
	toCompact   func([]byte, Command) ([]byte, error)
	fromCompact func([]byte) (Command, error)
}

// behind marks a command that formats older than the gate do not have.
func (f form) behind(g ledger.Gate) form { //nolint:unparam // The gates differ in name, though all are of one format so far.
	f.since = uint32(g)
	return f
}

type named[C Command] struct {
	Op      string `json:"op"`
	Command C      `json:",embed"`
}

// formOf makes the form of command C from its conversions to and from the stored shape S.
func formOf[C Command, S any](store func(C) S, load func(S) C) form {
	var zero C
	shapes := compact.For[S]()
	return form{
		zero: zero, since: FirstFormat,
		fromJSON: func(data []byte) (Command, error) {
			n, err := strictjson.Unmarshal[named[C]](data)
			return n.Command, err
		},
		toBinary: func(command Command) ([]byte, error) {
			c, isValue := command.(C)
			if !isValue {
				return nil, errPointer
			}
			return codec.Marshal(store(c))
		},
		fromBinary: func(data []byte) (Command, error) {
			shape, err := codec.Unmarshal[S](data)
			return load(shape), err
		},
		toCompact: func(out []byte, command Command) ([]byte, error) {
			c, isValue := command.(C)
			if !isValue {
				return nil, errPointer
			}
			return shapes.Append(out, new(store(c))), nil
		},
		fromCompact: func(data []byte) (Command, error) {
			var shape S
			err := shapes.ReadAll(data, &shape)
			return load(shape), err
		},
	}
}

var errPointer = errors.New("a command is stored as a value, and not as a pointer")

// sameFields is for a command whose fields are still exactly those of its stored
// shape. Once they differ it panics at start, and the command needs [formOf].
func sameFields[C Command, S any]() form {
	convert[C](*new(S))
	f, same := formOf(convert[S, C], convert[C, S]), formOf(func(c C) C { return c }, func(c C) C { return c })
	// The compact encoding has no names, so it needs no conversion.
	f.toCompact, f.fromCompact = same.toCompact, same.fromCompact
	return f
}

func convert[To, From any](value From) To {
	return reflect.ValueOf(value).Convert(reflect.TypeFor[To]()).Interface().(To)
}

// AppendCompact appends the form that the log holds: the command's name, which is never empty, and its fields.
// It checks the command as [Envelope.MarshalBinary] does. It may change in any release.
func (e Envelope) AppendCompact(out []byte) ([]byte, error) {
	if err := e.Command.check(); err != nil {
		return nil, err
	}
	op := e.Command.Op()
	return forms[op].toCompact(compact.AppendBytes(out, op), e.Command)
}

// ReadCompact reads what [Envelope.AppendCompact] wrote. It may change in any release.
func (e *Envelope) ReadCompact(data []byte) error {
	op, fields, err := compact.ReadBytes(data)
	form, known := forms[string(op)]
	if !known {
		return cmp.Or(err, fmt.Errorf("unknown command %q", op))
	}
	e.Command, err = form.fromCompact(fields)
	return err
}

// MarshalBinary returns the form that a log of the first format holds. It fails with an [*Error]
// if the command is malformed, so every command in a log has been checked.
func (e Envelope) MarshalBinary() ([]byte, error) {
	if err := e.Command.check(); err != nil {
		return nil, err
	}
	fields, err := forms[e.Command.Op()].toBinary(e.Command)
	if err != nil {
		return nil, err
	}
	return codec.Marshal(stored.Command{Op: e.Command.Op(), Fields: fields})
}

// UnmarshalBinary reads what [Envelope.MarshalBinary] wrote. It must not be given untrusted input.
func (e *Envelope) UnmarshalBinary(data []byte) error {
	command, err := codec.Unmarshal[stored.Command](data)
	if err != nil {
		return err
	}
	form, known := forms[command.Op]
	if !known {
		return fmt.Errorf("unknown command %q", command.Op)
	}
	e.Command, err = form.fromBinary(command.Fields)
	return err
}
