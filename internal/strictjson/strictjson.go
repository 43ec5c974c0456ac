// Package strictjson reads JSON that people and other programs wrote, and says
// which field is wrong and why.
package strictjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Unmarshal decodes data, and refuses unknown and missing fields. A field is
// required unless it is tagged omitzero. Types with an UnmarshalJSON method
// keep their own rules.
func Unmarshal[T any](data []byte) (value T, err error) {
	if err := json.Unmarshal(data, &value, json.RejectUnknownMembers(true)); err != nil {
		return value, Explain(err)
	}
	s := shapeOf(reflect.TypeFor[T]())
	// A field that is not zero was given, so the second pass is needed only for zeros and nulls.
	if !bytes.Contains(data, []byte("null")) && s.filled(reflect.ValueOf(&value).Elem()) {
		return value, nil
	}
	return value, s.check(jsontext.NewDecoder(bytes.NewBuffer(data)), false)
}

// Member returns the value of one member of an object, or nil. It reads no further than it must.
func Member(object []byte, name string) (jsontext.Value, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(object))
	if first, err := dec.ReadToken(); err != nil {
		return nil, Explain(err)
	} else if first.Kind() != '{' {
		return nil, errors.New("want a JSON object")
	}
	for {
		key, err := dec.ReadToken()
		if err != nil || key.Kind() == '}' {
			return nil, Explain(err)
		}
		found := key.String() == name
		if value, err := dec.ReadValue(); found || err != nil {
			return value, Explain(err)
		}
	}
}

// Explain rewords an error of the json package without Go's type names.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		cause := semantic.Err
		switch {
		case errors.Is(cause, json.ErrUnknownName):
			cause = errors.New("unknown field")
		case cause == nil, errors.Is(cause, strconv.ErrSyntax), errors.Is(cause, strconv.ErrRange):
			cause = fmt.Errorf("want %s", describe(semantic.GoType))
		}
		return at(semantic.JSONPointer, cause)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the JSON ends too soon")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return at(syntax.JSONPointer, fmt.Errorf("bad JSON at byte %d: %w", syntax.ByteOffset+1, syntax.Err))
	}
	return err
}

// at puts a path such as used[0].role before a cause.
func at(pointer jsontext.Pointer, cause error) error {
	var path strings.Builder
	for token := range pointer.Tokens() {
		switch {
		case token != "" && strings.Trim(token, "0123456789") == "":
			fmt.Fprintf(&path, "[%.20s]", token)
		case len(token) <= 64 && strconv.Quote(token) == `"`+token+`"`:
			path.WriteString("." + token)
		default:
			fmt.Fprintf(&path, ".%.64q", token)
		}
	}
	if path.Len() == 0 {
		return cause
	}
	return fmt.Errorf("%s: %w", strings.TrimPrefix(path.String(), "."), cause)
}

func describe(t reflect.Type) string {
	if t == nil {
		return "another kind of value"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Float64:
		return "a finite number"
	case reflect.Int:
		return "a whole number"
	default:
		return "a whole number that is not negative"
	}
}
