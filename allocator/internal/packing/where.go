package packing

import (
	"slices"
	"strconv"
	"strings"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/resources"
)

// A test is a [model.Where] with its values read once.
type test struct {
	model.Where
	texts   map[string]bool
	numbers []float64 // sorted
}

func newTest(w model.Where) test {
	t := test{Where: w, texts: map[string]bool{}}
	for _, value := range slices.Concat(w.In, w.NotIn) {
		if n, isNumber := parseNumber(value); isNumber {
			t.numbers = append(t.numbers, n)
		} else {
			t.texts[value] = true
		}
	}
	slices.Sort(t.numbers)
	return t
}

// parseNumber takes only decimals, so that names such as "inf", "1e5" and "0x1p3" stay text.
func parseNumber(text string) (float64, bool) {
	if strings.Trim(text, "+-.0123456789") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil
}

// Matcher returns a function that reports whether an agent passes all of some tests.
func Matcher(where []model.Where) func(*ledger.Agent) bool {
	tests := make([]test, len(where))
	for i, w := range where {
		tests[i] = newTest(w)
	}
	return func(a *ledger.Agent) bool { return passesAll(tests, a) }
}

func passesAll(tests []test, a *ledger.Agent) bool {
	for i := range tests {
		if !tests[i].passes(a) {
			return false
		}
	}
	return true
}

func (t *test) passes(a *ledger.Agent) bool {
	wanted := t.NotIn == nil && (t.Exists == nil || *t.Exists)
	for value := range a.Values(t.Attribute) {
		if t.Exists != nil || t.matches(value) {
			return wanted
		}
	}
	return !wanted
}

func (t *test) matches(value resources.Attribute) bool {
	switch value.Type {
	case resources.TypeScalar:
		return t.matchesBetween(value.Scalar, value.Scalar)
	case resources.TypeRanges:
		return slices.ContainsFunc(value.Ranges, func(r resources.Range) bool { return t.matchesBetween(float64(r.Begin), float64(r.End)) })
	}
	if n, isNumber := parseNumber(value.Text); isNumber {
		return t.matchesBetween(n, n)
	}
	return t.texts[value.Text]
}

// matchesBetween reports whether some number from low to high matches.
func (t *test) matchesBetween(low, high float64) bool {
	switch {
	case t.AtLeast != nil:
		return high >= *t.AtLeast
	case t.AtMost != nil:
		return low <= *t.AtMost
	}
	i, _ := slices.BinarySearch(t.numbers, low)
	return i < len(t.numbers) && t.numbers[i] <= high
}
