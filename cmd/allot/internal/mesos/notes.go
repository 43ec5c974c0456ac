package mesos

import (
	"fmt"
	"slices"
	"strings"
)

// notes are what an operator must be told. Those that differ only in their
// subject make one line, or a large cluster would bury the rest.
type notes struct {
	order    []string
	subjects map[string][]string
}

// add takes an empty file for a remark on all files, and an empty subject for one on the whole file.
func (n *notes) add(file, remark, subject string) {
	if file != "" {
		remark = file + ": " + remark
	}
	if n.subjects == nil {
		n.subjects = map[string][]string{}
	}
	if _, seen := n.subjects[remark]; !seen {
		n.order = append(n.order, remark)
	}
	n.subjects[remark] = append(n.subjects[remark], subject)
}

func (n *notes) lines() []string {
	const shown = 3
	lines := slices.Clone(n.order)
	for i, remark := range n.order {
		subjects := slices.Compact(slices.Sorted(slices.Values(n.subjects[remark])))
		if more := len(subjects) - shown; more > 0 {
			subjects = append(subjects[:shown], fmt.Sprintf("and %d more", more))
		}
		if list := strings.Join(subjects, ", "); list != "" {
			lines[i] += " (" + list + ")"
		}
	}
	return lines
}
