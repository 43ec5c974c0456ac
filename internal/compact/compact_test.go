package compact

import (
	"encoding/hex"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

type inner struct {
	Flag bool
	List *[]string
}

type sample struct {
	Text    string
	Signed  int
	Number  uint64
	Float   float64
	Inner   inner
	Pointer *inner
	Lists   map[string][]map[string]float64
	Items   []*inner
}

var samples = For[sample]()

func TestAValueComesBackAsItWas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var read sample
		value := rapid.Make[sample]().Draw(t, "value")
		data := samples.Append(nil, &value)
		require.NoError(t, samples.ReadAll(data, &read))
		require.Equal(t, value, read)
		require.Error(t, samples.ReadAll(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")], new(sample)))
	})
}

// Logs hold these bytes, which follow from the package's comment.
func TestTheEncodingIsAsDescribed(t *testing.T) {
	value := sample{Text: "a", Signed: -2, Float: math.Copysign(0, -1), Lists: map[string][]map[string]float64{"y": {}, "x": nil}, Items: []*inner{nil, {Flag: true}}}
	data := samples.Append(nil, &value)
	assert.Equal(t, "db01"+"0161"+"03"+"0000000000000080"+"00"+"02"+"017800"+"01790100"+"02"+"00"+"010101", hex.EncodeToString(data))
	var read sample
	require.NoError(t, samples.ReadAll(data, &read))
	assert.Equal(t, value, read)
	assert.True(t, math.Signbit(read.Float))
}

func TestWhatIsUnknownOrTooLongIsRefused(t *testing.T) {
	assert.ErrorContains(t, For[inner]().ReadAll([]byte{4, 0}, new(inner)), "no field 3")
	assert.ErrorContains(t, For[inner]().ReadAll([]byte{0, 0}, new(inner)), "follow")
	assert.ErrorIs(t, For[[]sample]().ReadAll([]byte{0xff, 0xff, 0xff, 0xff, 0x7f, 0}, new([]sample)), errShort)
	assert.Panics(t, func() { For[struct{ hidden int }]() })
}

func FuzzRead(f *testing.F) {
	f.Add(samples.Append(nil, &sample{Text: "a", Float: 1, Pointer: &inner{List: &[]string{"b"}}, Lists: map[string][]map[string]float64{"x": {{"y": 1}}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second sample
		if samples.ReadAll(data, &first) == nil {
			written := samples.Append(nil, &first)
			require.NoError(t, samples.ReadAll(written, &second))
			require.Equal(t, written, samples.Append(nil, &second))
		}
	})
}
