package resources

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

// wireResource is Mesos's v1 Resource.
type wireResource struct {
	Name         string         `json:"name"`
	Type         Type           `json:"type"`
	Scalar       *boxed[Scalar] `json:"scalar,omitzero"`
	Ranges       *wireRanges    `json:"ranges,omitzero"`
	Set          *wireSet       `json:"set,omitzero"`
	Reservations []Reservation  `json:"reservations,omitempty"`
	Disk         *Disk          `json:"disk,omitzero"`
	Revocable    *struct{}      `json:"revocable,omitzero"`
	Shared       *struct{}      `json:"shared,omitzero"`
	Provider     *boxed[string] `json:"provider_id,omitzero"`

	// The legacy spelling of a stack of one, for input only.
	Role        *string      `json:"role,omitzero"`
	Reservation *Reservation `json:"reservation,omitzero"`
}

// boxed is how Mesos writes scalars, text and IDs.
type boxed[T Scalar | decimal | string] struct {
	Value *T `json:"value"`
}

func (b *boxed[T]) get() (value T, ok bool) {
	if b == nil || b.Value == nil {
		return value, false
	}
	return *b.Value, true
}

type wireRanges struct {
	Range []Range `json:"range"`
}

type wireSet struct {
	Item []string `json:"item"`
}

// decimal is a number that may be written as a string.
type decimal float64

func (d *decimal) UnmarshalJSON(data []byte) error {
	v, err := parseDecimal(strings.Trim(string(data), `"`))
	*d = decimal(v)
	return err
}

// bound is one end of a range, which may be written as a string, or with the ".0" that Mesos has for some numbers.
type bound uint64

func (b *bound) UnmarshalJSON(data []byte) error {
	v, err := strconv.ParseUint(strings.TrimSuffix(strings.Trim(string(data), `"`), ".0"), 10, 64)
	if err != nil {
		return fmt.Errorf("%.48s is not an unsigned 64-bit integer", data)
	}
	*b = bound(v)
	return nil
}

// UnmarshalJSON reads Mesos's form, where the ends may be strings.
func (r *Range) UnmarshalJSON(data []byte) error {
	var w struct {
		Begin *bound `json:"begin"`
		End   *bound `json:"end"`
	}
	if err := json.Unmarshal(data, &w); err != nil {
		return err
	}
	if w.Begin == nil || w.End == nil {
		return errors.New("a range needs begin and end")
	}
	*r = Range{uint64(*w.Begin), uint64(*w.End)}
	return nil
}

func (k *Kind) wire() *wireResource {
	w := &wireResource{Name: k.Name, Type: k.Type, Reservations: k.Reservations, Disk: k.Disk}
	if k.Revocable {
		w.Revocable = &struct{}{}
	}
	if k.Shared {
		w.Shared = &struct{}{}
	}
	if k.Provider != "" {
		w.Provider = &boxed[string]{&k.Provider}
	}
	return w
}

func (w *wireResource) kind() (Kind, error) {
	k := Kind{Name: w.Name, Type: w.Type, Disk: w.Disk, Revocable: w.Revocable != nil, Shared: w.Shared != nil}
	if k.Provider, _ = w.Provider.get(); w.Provider != nil && k.Provider == "" {
		return k, errors.New("provider_id has no value")
	}
	var err error
	k.Reservations, err = w.stack()
	return k, err
}

// stack reconciles the reservations with their legacy spelling.
func (w *wireResource) stack() ([]Reservation, error) {
	role, legacy := *cmp.Or(w.Role, new("*")), w.Reservation
	switch {
	case w.Role == nil && legacy == nil:
		return w.Reservations, nil
	case legacy != nil && (legacy.Type != "" || legacy.Role != ""):
		return nil, errors.New("the legacy reservation field cannot have a type or a role")
	case len(w.Reservations) > 1:
		return nil, errors.New("refined reservations cannot have the legacy role or reservation fields")
	case len(w.Reservations) == 1:
		if only := w.Reservations[0]; role != only.Role || !only.repeatedBy(legacy) {
			return nil, errors.New("the legacy role and reservation fields disagree with reservations")
		}
		return w.Reservations, nil
	case legacy != nil:
		return []Reservation{{Type: Dynamic, Role: role, Principal: legacy.Principal, Labels: legacy.Labels}}, nil
	case role != "*":
		return []Reservation{{Type: Static, Role: role}}, nil
	}
	return nil, nil
}

func (r Reservation) repeatedBy(legacy *Reservation) bool {
	if r.Type != Dynamic || legacy == nil {
		return r.Type != Dynamic && legacy == nil
	}
	none, noLabels := new(""), &Labels{}
	return *cmp.Or(r.Principal, none) == *cmp.Or(legacy.Principal, none) &&
		slices.Equal(cmp.Or(r.Labels, noLabels).sorted().Labels, cmp.Or(legacy.Labels, noLabels).sorted().Labels)
}

func (w *wireResource) resource() (Resource, error) {
	k, err := w.kind()
	if err == nil {
		err = k.check()
	}
	if err != nil {
		return Resource{}, fmt.Errorf("resource %q: %w", w.Name, err)
	}
	r := Resource{Kind: k}
	scalar, hasScalar := w.Scalar.get()
	switch {
	case hasScalar != (k.Type == TypeScalar), (w.Ranges != nil) != (k.Type == TypeRanges), (w.Set != nil) != (k.Type == TypeSet):
		return r, fmt.Errorf("resource %q: type %s needs a %s value and no other", k.Name, k.Type, strings.ToLower(string(k.Type)))
	case w.Ranges != nil:
		r.Ranges = w.Ranges.Range
	case w.Set != nil:
		r.Set = w.Set.Item
	default:
		r.Scalar = scalar
	}
	return r, nil
}

// MarshalJSON writes Mesos's v1 Resource.
func (r Resource) MarshalJSON() ([]byte, error) {
	it, err := newItem(r, nil)
	if err != nil {
		return nil, err
	}
	return it.appendJSON(nil)
}

// UnmarshalJSON reads Mesos's v1 Resource, legacy fields included.
func (r *Resource) UnmarshalJSON(data []byte) error {
	var w wireResource
	err := json.Unmarshal(data, &w)
	if err == nil {
		*r, err = w.resource()
	}
	return err
}

// MarshalJSON writes an array of resources, as [Bag.All] yields them.
func (b Bag) MarshalJSON() (out []byte, err error) {
	out = append(make([]byte, 0, 2+64*len(b.items)), '[')
	for _, it := range b.items {
		for range it.copies {
			if out, err = it.appendJSON(out); err != nil {
				return nil, err
			}
			out = append(out, ',')
		}
	}
	return append(bytes.TrimSuffix(out, []byte(",")), ']'), nil
}

// appendJSON reuses the kind's spelling, because offers are written in bulk.
func (it item) appendJSON(out []byte) ([]byte, error) {
	out = append(out, strings.TrimSuffix(it.kind.spelling, "}")...)
	var value []byte
	var err error
	switch r := it.resource(); r.Type {
	case TypeRanges:
		out = append(out, `,"ranges":{"range":`...)
		value, err = json.Marshal(r.Ranges)
	case TypeSet:
		out = append(out, `,"set":{"item":`...)
		value, err = json.Marshal(r.Set)
	default:
		out = r.Scalar.append(append(out, `,"scalar":{"value":`...))
	}
	return append(append(out, value...), "}}"...), err
}

// UnmarshalJSON reads an array of resources, or a string for [Parse].
func (b *Bag) UnmarshalJSON(data []byte) (err error) {
	*b, err = recentJSON.read(data, func(data []byte) (Bag, error) { return unmarshalEither(data, Parse, parseArray) })
	return err
}

var recentJSON recent[Bag]

func parseArray(data []byte) (Bag, error) {
	var resources []Resource
	if err := json.Unmarshal(data, &resources); err != nil {
		return Bag{}, err
	}
	return New(resources...)
}

// unmarshalEither reads a value that has a text form and an array form.
func unmarshalEither[T Bag | Attributes](data []byte, fromText func(string) (T, error), fromArray func([]byte) (T, error)) (none T, err error) {
	switch {
	case bytes.HasPrefix(data, []byte(`"`)):
		var text string
		if err := json.Unmarshal(data, &text); err != nil {
			return none, err
		}
		return fromText(text)
	case bytes.HasPrefix(data, []byte("[")), string(data) == "null":
		return fromArray(data)
	}
	return none, errors.New("want a string or an array")
}
