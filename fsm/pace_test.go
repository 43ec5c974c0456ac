package fsm

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The clock is synctest's.
func TestPacedWriterRestsTwiceItsWorkWithinBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		w := paced(&out)
		for _, step := range []struct{ work, rest time.Duration }{
			{leastStretch / 2, 0},
			{leastStretch / 2, 2 * leastStretch},
			{3 * leastStretch, 6 * leastStretch},
			{time.Minute, 10 * leastStretch},
		} {
			time.Sleep(step.work)
			start := time.Now()
			_, err := w.Write([]byte("x"))
			require.NoError(t, err)
			assert.Equal(t, step.rest, time.Since(start), "after %v", step.work)
		}
		assert.Equal(t, "xxxx", out.String())
	})
}
