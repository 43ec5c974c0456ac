package security

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Roles is a set of roles. A token has one, and a rule allows several.
type Roles uint8

// The roles.
const (
	Reader Roles = 1 << iota
	Master
	Admin

	AnyRole = Reader | Master | Admin
)

var roleNames = []string{"reader", "master", "admin"}

func (r Roles) String() string {
	var names []string
	for i, name := range roleNames {
		if r&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// A grant keeps only a token's hash: all are of one length, and none can be printed by mistake.
type grant struct {
	hash [sha256.Size]byte
	role Roles
	name string
}

type grants []grant

// find takes the same time whichever grant matches. If none does, it returns zero.
func (gs grants) find(token string) grant {
	hash, found := sha256.Sum256([]byte(token)), -1
	for i, g := range gs {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(hash[:], g.hash[:]), i, found)
	}
	if found < 0 {
		return grant{}
	}
	return gs[found]
}

// A name has a prefix, so that a token in the wrong column is refused, and is not shown to every reader as a name.
const namePrefix = "name="

var nameCharacters = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._@+/:-]*$`)

// validName counts apart from the regex, which would take megabytes to hold that many copies of the classes.
func validName(name string) bool {
	return utf8.RuneCountInString(name) <= 64 && nameCharacters.MatchString(name)
}

func readGrants(path string) (grants, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	gs, err := parseGrants(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return gs, nil
}

// parseGrants quotes no part of a line in an error, since any part may be a token.
func parseGrants(text string) (gs grants, _ error) {
	lineOf := map[string]int{}
	for i, line := range strings.Split(text, "\n") {
		fields := strings.Fields(line)
		if comment := slices.IndexFunc(fields, func(field string) bool { return field[0] == '#' }); comment >= 0 {
			fields = fields[:comment]
		}
		if len(fields) == 0 {
			continue
		}
		role := slices.Index(roleNames, strings.ToLower(fields[0]))
		name, named := "", len(fields) == 3 && strings.HasPrefix(fields[2], namePrefix)
		if named {
			name, fields = strings.TrimPrefix(fields[2], namePrefix), fields[:2]
		}
		switch {
		case len(fields) != 2 || strings.HasPrefix(fields[1], namePrefix):
			return nil, fmt.Errorf("line %d: want ROLE TOKEN, or ROLE TOKEN name=NAME", i+1)
		case named && !validName(name):
			return nil, fmt.Errorf("line %d: a name is 1 to 64 letters, digits or any of ._@+/:- and begins with a letter or digit", i+1)
		case role < 0:
			return nil, fmt.Errorf("line %d: the first word is not %v", i+1, AnyRole)
		case !wellFormed(fields[1]):
			return nil, fmt.Errorf("line %d: a token is printable ASCII, without quotes", i+1)
		case lineOf[fields[1]] != 0:
			return nil, fmt.Errorf("line %d: the token is also on line %d", i+1, lineOf[fields[1]])
		}
		lineOf[fields[1]] = i + 1
		gs = append(gs, grant{sha256.Sum256([]byte(fields[1])), 1 << role, name})
	}
	if len(gs) == 0 {
		return nil, errors.New("there are no tokens; want lines of ROLE TOKEN")
	}
	return gs, nil
}

func wellFormed(token string) bool {
	return token != "" && !strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' })
}

// ReadToken reads a client's file, which holds one token.
func ReadToken(path string) (string, error) {
	text, err := readText(path)
	if err != nil {
		return "", err
	}
	if token := strings.TrimSpace(text); wellFormed(token) {
		return token, nil
	}
	return "", fmt.Errorf("%s: want one token and nothing else, not even its role", path)
}

func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	return text, err
}
