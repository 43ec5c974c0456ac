package trial

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/allot/allot/jepsen/internal/history"
)

func TestARunThatHasDoneNothingGoesOnForAWhile(t *testing.T) {
	short := Plan{Duration: time.Second, Patience: time.Minute}
	assert.True(t, short.unfinished(time.Minute, history.NewRecorder()))
	assert.False(t, short.unfinished(time.Minute+time.Second, history.NewRecorder()))
}
