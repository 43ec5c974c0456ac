package report

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/jepsen/internal/check"
	"github.com/allot/allot/jepsen/internal/history"
)

func TestHostileNamesAreShownAsText(t *testing.T) {
	const hostile = `"></title><script>alert(1)</script>`
	r := Result{Duration: time.Second, Dir: t.TempDir(), Verdicts: []check.Verdict{{Checker: hostile, Violations: []string{hostile}}}}
	r.History.Ops = []history.Op{{Kind: hostile, Outcome: history.OK}, {Outcome: hostile}}
	r.History.Faults = []history.Fault{{Kind: hostile, Detail: hostile}}
	require.NoError(t, r.WriteHTML())
	html, err := os.ReadFile(r.page())
	require.NoError(t, err)
	assert.NotContains(t, string(html), "<script")
	assert.Contains(t, string(html), "&lt;script&gt;alert(1)&lt;/script&gt;")
}

func TestTheSummaryCountsWhatWasDoneAndFailsAnIdleChecker(t *testing.T) {
	r := Result{Verdicts: []check.Verdict{{Checker: "durable", Checked: 3}, {Checker: "fenced"}}}
	r.History.Ops = []history.Op{{Kind: "accept", Outcome: history.OK}, {Kind: "accept", Outcome: "offer_gone"}, {Kind: "accept", Outcome: history.Unknown}}
	r.History.Faults = []history.Fault{{Kind: "wipe"}, {Kind: "pause"}, {Kind: "wipe"}}
	var text strings.Builder
	r.Print(&text)
	assert.False(t, r.Passed())
	for _, want := range []string{"2 operations answered, 1 unknown. Done: accept 1\n", "3 faults took effect: pause 1, wipe 2\n", "ok, 3 checked", "FAILED, 0 checked"} {
		assert.Contains(t, text.String(), want)
	}
}
