package strictjson

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A shape says which fields a value must have. Nil is a value with rules of its own.
type shape struct {
	element *shape  // of a slice or a map
	fields  []field // of a struct
	want    string  // what must stand in place of a null, which json would read as zero
}

type field struct {
	name     string
	index    []int
	required bool
	nullable bool // null is a value, not another way to leave the field out
	shape    *shape
}

var shapes sync.Map // reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	var s *shape
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
	case t.Kind() == reflect.Pointer:
		s = shapeOf(t.Elem())
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
		s = &shape{element: shapeOf(t.Elem())}
	case t.Kind() == reflect.Struct:
		s = &shape{fields: fieldsOf(t), want: describe(t)}
	default:
		s = &shape{want: describe(t)}
	}
	shapes.Store(t, s)
	return s
}

func fieldsOf(t reflect.Type) (fields []field) {
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" {
			for _, embedded := range fieldsOf(f.Type) {
				embedded.index = slices.Concat(f.Index, embedded.index)
				fields = append(fields, embedded)
			}
			continue
		}
		nullable := f.Type.Kind() == reflect.Pointer || f.Type.Kind() == reflect.Slice
		fields = append(fields, field{name, f.Index, options != "omitzero", nullable, shapeOf(f.Type)})
	}
	return fields
}

// filled reports whether no required field within a value is zero.
func (s *shape) filled(v reflect.Value) bool {
	switch {
	case s == nil || s.fields == nil && s.element == nil:
	case v.Kind() == reflect.Pointer:
		return v.IsNil() || s.filled(v.Elem())
	case v.Kind() == reflect.Struct:
		for i := range s.fields {
			f := &s.fields[i]
			if value := v.FieldByIndex(f.index); f.required && value.IsZero() || !f.shape.filled(value) {
				return false
			}
		}
	case v.Kind() == reflect.Map:
		return v.Len() == 0
	default:
		for i := range v.Len() {
			if !s.element.filled(v.Index(i)) {
				return false
			}
		}
	}
	return true
}

// check reads the next value, which has already decoded into the shape's type.
// Only a field of a struct can be left out by null.
func (s *shape) check(dec *jsontext.Decoder, member bool) error {
	kind := dec.PeekKind()
	if s == nil || kind != '{' && kind != '[' && (kind != 'n' || member || s.want == "") {
		return dec.SkipValue()
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	if kind == 'n' {
		return at(dec.StackPointer(), errors.New("want "+s.want))
	}
	given := make([]bool, len(s.fields))
	for next := dec.PeekKind(); next != '}' && next != ']'; next = dec.PeekKind() {
		inner := s.element
		if kind == '{' {
			key, err := dec.ReadToken()
			if err != nil {
				return err
			}
			name := key.String()
			if i := slices.IndexFunc(s.fields, func(f field) bool { return f.name == name }); i >= 0 {
				given[i], inner = s.fields[i].nullable || dec.PeekKind() != 'n', s.fields[i].shape
			}
		}
		if err := inner.check(dec, len(s.fields) > 0); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	for i, f := range s.fields {
		if f.required && !given[i] {
			return at(dec.StackPointer().AppendToken(f.name), errors.New("this field is required"))
		}
	}
	return err
}
