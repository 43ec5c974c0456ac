package resources

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A role costs a record for each of its ancestors, so both sides are bounded.
const (
	maxRoleBytes = 1024
	maxRoleDepth = 64
	maxIDBytes   = 255
)

// CheckRole reports why role is neither "*" nor a valid path such as "eng/web".
func CheckRole(role string) error {
	switch {
	case role == "*":
		return nil
	case role == "":
		return errors.New("the role is empty")
	case len(role) > maxRoleBytes:
		return fmt.Errorf("role %.32q... is longer than %d bytes", role, maxRoleBytes)
	case strings.Count(role, "/") >= maxRoleDepth:
		return fmt.Errorf("role %.32q... is more than %d levels deep", role, maxRoleDepth)
	case !utf8.ValidString(role):
		return fmt.Errorf("role %q is not UTF-8", role)
	case strings.ContainsAny(role, "\t\n\v\f\r \x7f"):
		return fmt.Errorf("role %q contains white space or DEL", role)
	}
	for part := range strings.SplitSeq(role, "/") {
		switch {
		case part == "":
			return fmt.Errorf("role %q has an empty component", role)
		case part == "." || part == ".." || part == "*":
			return fmt.Errorf("role %q has the component %q", role, part)
		case part[0] == '-':
			return fmt.Errorf("role %q has a component that begins with \"-\"", role)
		}
	}
	return nil
}

// InSubtree reports whether role is root or one of its descendants.
func InSubtree(role, root string) bool {
	return strings.HasPrefix(role, root) && (len(role) == len(root) || role[len(root)] == '/')
}

// CheckID reports why id cannot name an agent, framework, executor or volume.
func CheckID(id string) error {
	switch {
	case id == "":
		return errors.New("the ID is empty")
	case len(id) > maxIDBytes:
		return fmt.Errorf("ID %.32q... is longer than %d bytes", id, maxIDBytes)
	case !utf8.ValidString(id):
		return fmt.Errorf("ID %q is not UTF-8", id)
	case id == "." || id == "..":
		return fmt.Errorf("%q cannot be an ID", id)
	case strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r == 0x7f || r == '/' || r == '\\' }):
		return fmt.Errorf("ID %q contains a control character, a slash or a backslash", id)
	}
	return nil
}
