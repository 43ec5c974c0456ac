package allocator

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/allot/allot/allocator/resources"
)

// Constraints are Mesos's OfferConstraints. A role without an entry takes any agent.
type Constraints struct {
	Roles map[string]RoleConstraints `json:"role_constraints,omitzero"`
}

// UnmarshalJSON ignores unknown fields, as in every object that Mesos defines.
func (c *Constraints) UnmarshalJSON(data []byte) error {
	type fields Constraints
	return json.Unmarshal(data, (*fields)(c))
}

// RoleConstraints take an agent that satisfies any one group.
type RoleConstraints struct {
	Groups []ConstraintGroup `json:"groups"`
}

// A ConstraintGroup is satisfied when all its constraints are.
type ConstraintGroup struct {
	Constraints []Constraint `json:"attribute_constraints"`
}

// A Constraint tests one attribute of an agent.
type Constraint struct {
	Selector  Selector  `json:"selector"`
	Predicate Predicate `json:"predicate"`
}

// A Selector has exactly one field set.
type Selector struct {
	// Attribute selects the first attribute of that name.
	Attribute string `json:"attribute_name,omitzero"`
	// Pseudoattribute is "HOSTNAME", "REGION" or "ZONE".
	Pseudoattribute string `json:"pseudoattribute_type,omitzero"`
}

// A Predicate has exactly one field set. An attribute that is a scalar or
// ranges passes all four tests of text.
type Predicate struct {
	Exists         *struct{}  `json:"exists,omitzero"`
	NotExists      *struct{}  `json:"not_exists,omitzero"`
	TextEquals     *TextValue `json:"text_equals,omitzero"`
	TextNotEquals  *TextValue `json:"text_not_equals,omitzero"`
	TextMatches    *TextRegex `json:"text_matches,omitzero"`
	TextNotMatches *TextRegex `json:"text_not_matches,omitzero"`
}

// A TextValue is text to compare with.
type TextValue struct {
	Value string `json:"value"`
}

// A TextRegex is in RE2 syntax, and must match the whole text.
type TextRegex struct {
	Regex string `json:"regex"`
}

const maxRegexBytes = 1024

// A matcher is compiled RoleConstraints. Nil takes any agent.
type matcher [][]test

type test func(*agent) bool

func (m matcher) takes(a *agent) bool {
	return m == nil || slices.ContainsFunc(m, func(group []test) bool {
		return !slices.ContainsFunc(group, func(passes test) bool { return !passes(a) })
	})
}

func (rc RoleConstraints) compile() (matcher, error) {
	if len(rc.Groups) == 0 {
		return nil, errors.New("it has no groups")
	}
	m := make(matcher, len(rc.Groups))
	for i, group := range rc.Groups {
		if len(group.Constraints) == 0 {
			return nil, fmt.Errorf("groups[%d] has no attribute_constraints", i)
		}
		for j, constraint := range group.Constraints {
			selects, selectorErr := constraint.Selector.compile()
			holds, predicateErr := constraint.Predicate.compile()
			if err := first(selectorErr, predicateErr, checkText("selector", constraint.Selector.Attribute)); err != nil {
				return nil, fmt.Errorf("groups[%d].attribute_constraints[%d]: %w", i, j, err)
			}
			m[i] = append(m[i], func(a *agent) bool { return holds(selects(a)) })
		}
	}
	return m, nil
}

// selection is an attribute's type and text. The type is empty if it is missing.
type selection struct {
	typ  resources.Type
	text string
}

func (s Selector) compile() (func(*agent) selection, error) {
	inDomain := func(a *agent, text string) selection {
		if a.Region == "" {
			return selection{}
		}
		return selection{resources.TypeText, text}
	}
	switch s {
	case Selector{Pseudoattribute: "HOSTNAME"}:
		return func(a *agent) selection { return selection{resources.TypeText, a.Hostname} }, nil
	case Selector{Pseudoattribute: "REGION"}:
		return func(a *agent) selection { return inDomain(a, a.Region) }, nil
	case Selector{Pseudoattribute: "ZONE"}:
		return func(a *agent) selection { return inDomain(a, a.Zone) }, nil
	}
	if s.Attribute == "" || s.Pseudoattribute != "" {
		return nil, errors.New("selector: want attribute_name, or a pseudoattribute_type of HOSTNAME, REGION or ZONE")
	}
	return func(a *agent) selection {
		for _, attribute := range a.Attributes {
			if attribute.Name == s.Attribute {
				return selection{attribute.Type, attribute.Text}
			}
		}
		return selection{}
	}, nil
}

func (p Predicate) compile() (func(selection) bool, error) {
	switch p {
	case Predicate{}:
	case Predicate{Exists: p.Exists}:
		return func(s selection) bool { return s.typ != "" }, nil
	case Predicate{NotExists: p.NotExists}:
		return func(s selection) bool { return s.typ == "" }, nil
	case Predicate{TextEquals: p.TextEquals}:
		return onText(true, p.TextEquals.equals), checkText("predicate", p.TextEquals.Value)
	case Predicate{TextNotEquals: p.TextNotEquals}:
		return onText(false, p.TextNotEquals.equals), checkText("predicate", p.TextNotEquals.Value)
	case Predicate{TextMatches: p.TextMatches}:
		matches, err := p.TextMatches.compile()
		return onText(true, matches), err
	case Predicate{TextNotMatches: p.TextNotMatches}:
		matches, err := p.TextNotMatches.compile()
		return onText(false, matches), err
	}
	return nil, errors.New("predicate: want exactly one of exists, not_exists, text_equals, text_not_equals, text_matches and text_not_matches")
}

func onText(want bool, matches func(string) bool) func(selection) bool {
	return func(s selection) bool {
		if s.typ == "" {
			return !want
		}
		return s.typ != resources.TypeText || matches(s.text) == want
	}
}

func (t *TextValue) equals(text string) bool { return text == t.Value }

func (t *TextRegex) compile() (func(string) bool, error) {
	if len(t.Regex) > maxRegexBytes {
		return nil, fmt.Errorf("the regex is longer than %d bytes", maxRegexBytes)
	}
	re, err := regexp.Compile(t.Regex)
	if err != nil {
		return nil, fmt.Errorf("regex %q does not compile: %q", t.Regex, err.Error())
	}
	// If the whole text matches, that is the leftmost longest match. Anchors put
	// around the regex could instead be swallowed by it, as by an open \Q.
	re.Longest()
	return func(text string) bool {
		span := re.FindStringIndex(text)
		return span != nil && span[0] == 0 && span[1] == len(text)
	}, nil
}
