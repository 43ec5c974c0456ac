// Package resemble finds the name that someone probably meant.
package resemble

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Longer names resemble nothing, since comparing two costs the product of their lengths.
const maxNameBytes = 64

// Names are some names that exist. The zero value has none.
type Names struct{ known []spelling }

// A spelling is a name as lower-case words in the singular.
type spelling struct {
	name, joined string
	words        []string
}

func spell(name string) spelling {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i, word := range words {
		if len(word) > len("os") {
			words[i] = strings.TrimSuffix(word, "s")
		}
	}
	return spelling{name, strings.Join(words, ""), words}
}

// Add adds a name that exists.
func (n *Names) Add(name string) {
	if len(name) <= maxNameBytes {
		n.known = append(n.known, spell(name))
	}
}

// Like returns a name that differs from the one given only in case, plurals and
// punctuation or, failing that, by one typing error. It returns "" if there is none.
func (n *Names) Like(name string) (likely string) {
	if len(name) > maxNameBytes {
		return ""
	}
	given := spell(name)
	for _, known := range n.known {
		if given.joined == known.joined && given.joined != "" {
			return known.name
		}
		if likely == "" && (mistypedWord(given.words, known.words) || mistyped(name, known.name) && len(known.words) == 1) {
			likely = known.name
		}
	}
	return likely
}

// mistypedWord reports whether one word is mistyped, and the rest are equal.
func mistypedWord(a, b []string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		if a[i] != b[i] {
			return slices.Equal(a[i+1:], b[i+1:]) && mistyped(a[i], b[i])
		}
	}
	return false
}

// mistyped reports whether one letter is wrong, missing or extra, or two have changed places. A first letter, a
// word with digits and a very short word are taken as meant: tpus are not cpus, nor is an a100 an a10.
func mistyped(a, b string) bool {
	if min(len(a), len(b)) < 2 || max(len(a), len(b)) < 3 || a[0] != b[0] || strings.ContainsFunc(a+b, unicode.IsDigit) {
		return false
	}
	distance := levenshtein.ComputeDistance(a, b)
	return distance == 1 || distance == 2 && slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b))))
}
