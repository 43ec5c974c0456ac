package resources

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

// Attributes describe an agent. Names may repeat, and order is kept.
type Attributes []Attribute

// An Attribute has the one value that its Type names. Its JSON form is Mesos's.
type Attribute struct {
	Name   string
	Type   Type
	Scalar float64
	Ranges []Range
	Text   string
}

// ParseAttributes reads Mesos's text form, such as "rack:r1;level:10".
func ParseAttributes(text string) (Attributes, error) {
	attributes := Attributes{}
	for piece := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ';' || r == '\n' }) {
		if strings.TrimSpace(piece) == "" {
			continue
		}
		a, err := parseAttribute(piece)
		if err != nil {
			return nil, fmt.Errorf("attribute %.80q: %w", piece, err)
		}
		attributes = append(attributes, a)
	}
	return attributes, nil
}

func parseAttribute(piece string) (Attribute, error) {
	name, value, _ := strings.Cut(piece, ":")
	name, value = strings.TrimSpace(name), squeeze(value)
	switch {
	case name == "" || value == "":
		return Attribute{}, errors.New("want name:value")
	case !utf8.ValidString(piece):
		return Attribute{}, errors.New("it is not UTF-8")
	case value[0] == '[':
		ranges, err := parseRanges(value)
		return Attribute{Name: name, Type: TypeRanges, Ranges: ranges}, err
	case value[0] == '{':
		return Attribute{}, errors.New("an attribute cannot be a set")
	case strings.ContainsAny(value, "[]{}") || !balanced(value, '(', ')'):
		return Attribute{}, errors.New("a bracket is missing or misplaced")
	}
	if v, err := parseDecimal(value); err == nil && v >= 0 {
		return Attribute{Name: name, Type: TypeScalar, Scalar: v}, nil
	}
	return Attribute{Name: name, Type: TypeText, Text: value}, nil
}

// ValueText writes the value as [ParseAttributes] reads it.
func (a Attribute) ValueText() string {
	switch a.Type {
	case TypeScalar:
		return strconv.FormatFloat(a.Scalar, 'f', -1, 64)
	case TypeRanges:
		return strings.TrimPrefix(Resource{Kind: Kind{Type: a.Type}, Ranges: a.Ranges}.String(), ":")
	}
	return a.Text
}

// Check reports the first attribute that is malformed.
func (as Attributes) Check() error {
	for _, a := range as {
		_, err := cleanRanges(a.Ranges)
		switch {
		case a.Name == "":
			err = errors.New("the name is missing")
		case !utf8.ValidString(a.Name) || !utf8.ValidString(a.Text):
			err = errors.New("it is not UTF-8")
		case a.Type != TypeScalar && a.Type != TypeRanges && a.Type != TypeText:
			err = fmt.Errorf("type %q is not SCALAR, RANGES or TEXT", a.Type)
		case math.IsNaN(a.Scalar) || math.IsInf(a.Scalar, 0):
			err = fmt.Errorf("%v is not finite", a.Scalar)
		}
		if err != nil {
			return fmt.Errorf("attribute %q: %w", a.Name, err)
		}
	}
	return nil
}

// Get returns the text of the first value that has this name.
func (as Attributes) Get(name string) (value string, found bool) {
	for _, a := range as {
		if a.Name == name {
			return a.Value(), true
		}
	}
	return "", false
}

// Value returns the attribute's value as text, such as "r1", "10" or "[1-5]".
func (a Attribute) Value() string {
	switch a.Type {
	case TypeScalar:
		return strconv.FormatFloat(a.Scalar, 'f', -1, 64)
	case TypeRanges:
		return strings.TrimPrefix(Resource{Kind: Kind{Type: a.Type}, Ranges: a.Ranges}.String(), ":")
	}
	return a.Text
}

// Equal reports whether the lists are equally long, and each attribute of
// either has an equal in the other.
func (as Attributes) Equal(bs Attributes) bool {
	return len(as) == len(bs) && slices.Equal(as.identities(), bs.identities())
}

func (as Attributes) identities() []string {
	identities := make([]string, len(as))
	for i, a := range as {
		// Adding zero turns -0 into 0.
		thousandths := math.Round(a.Scalar*float64(Unit)) + 0
		identities[i] = fmt.Sprintf("%q %s %v %v %q", a.Name, a.Type, thousandths, joinRanges(slices.Clone(a.Ranges)), a.Text)
	}
	slices.Sort(identities)
	return slices.Compact(identities)
}

// UnmarshalJSON reads an array of attributes, or a string for [ParseAttributes].
func (as *Attributes) UnmarshalJSON(data []byte) (err error) {
	*as, err = unmarshalEither(data, ParseAttributes, func(data []byte) (Attributes, error) {
		var list []Attribute
		err := json.Unmarshal(data, &list)
		return list, err
	})
	return err
}

type wireAttribute struct {
	Name   string          `json:"name"`
	Type   Type            `json:"type"`
	Scalar *boxed[decimal] `json:"scalar,omitzero"`
	Ranges *wireRanges     `json:"ranges,omitzero"`
	Text   *boxed[string]  `json:"text,omitzero"`
}

// MarshalJSON writes Mesos's v1 Attribute.
func (a Attribute) MarshalJSON() ([]byte, error) {
	w := wireAttribute{Name: a.Name, Type: a.Type}
	switch a.Type {
	case TypeScalar:
		w.Scalar = &boxed[decimal]{new(decimal(a.Scalar))}
	case TypeRanges:
		w.Ranges = &wireRanges{a.Ranges}
	default:
		w.Text = &boxed[string]{&a.Text}
	}
	return json.Marshal(w)
}

// UnmarshalJSON reads Mesos's v1 Attribute.
func (a *Attribute) UnmarshalJSON(data []byte) error {
	var w wireAttribute
	if err := json.Unmarshal(data, &w); err != nil {
		return err
	}
	scalar, hasScalar := w.Scalar.get()
	text, hasText := w.Text.get()
	*a = Attribute{Name: w.Name, Type: w.Type, Scalar: float64(scalar), Text: text}
	if w.Ranges != nil {
		a.Ranges = w.Ranges.Range
	}
	if err := (Attributes{*a}).Check(); err != nil {
		return err
	}
	if hasScalar != (a.Type == TypeScalar) || (w.Ranges != nil) != (a.Type == TypeRanges) || hasText != (a.Type == TypeText) {
		return fmt.Errorf("attribute %q: type %s needs a %s value and no other", a.Name, a.Type, strings.ToLower(string(a.Type)))
	}
	return nil
}
