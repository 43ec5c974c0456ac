package check

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/allot/allot/jepsen/internal/history"
)

// A flaw spoils a good history, and has a part of the violation that must then be found.
type flaw struct {
	violation string
	spoil     func(*history.History)
}

// judges requires a checker to pass a good history, and to name each flaw put into a fresh one.
func judges(t *testing.T, checker func(*history.History) Verdict, good func() *history.History, flaws map[string]flaw) {
	t.Helper()
	v := checker(good())
	assert.True(t, v.Passed(), "the good history: %+v", v)
	for name, f := range flaws {
		t.Run(name, func(t *testing.T) {
			h := good()
			f.spoil(h)
			v := checker(h)
			assert.False(t, v.Passed())
			assert.Contains(t, strings.Join(v.Violations, "\n"), f.violation)
		})
	}
}

func TestNoCheckerPassesAnEmptyHistory(t *testing.T) {
	verdicts := All(&history.History{}, filepath.Join(t.TempDir(), "picture.html"))
	assert.Len(t, verdicts, 6)
	for _, v := range verdicts {
		assert.False(t, v.Passed(), v.Checker)
	}
}
