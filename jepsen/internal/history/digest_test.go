package history

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADigestWritesARecordOnceAndSumsItsContents(t *testing.T) {
	t.Parallel()
	writes := 0
	sum := func(d *Digest, records ...*string) uint32 {
		sum, err := d.Sum(func(w io.Writer) error {
			for _, record := range records {
				require.NoError(t, Record(w, record, func() error {
					writes++
					_, err := io.WriteString(w, *record)
					return err
				}))
			}
			return nil
		})
		require.NoError(t, err)
		return sum
	}
	d, a, b := NewDigest(), new("a"), new("b")
	first := sum(d, a, b)
	assert.NotEqual(t, first, sum(d, b, a))
	assert.NotEqual(t, first, sum(d, a, new("c")))
	assert.Equal(t, 3, writes)
	assert.Equal(t, first, sum(NewDigest(), new("a"), new("b")))
}
