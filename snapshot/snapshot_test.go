package snapshot

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func write(t *testing.T, body []byte) []byte {
	var file bytes.Buffer
	require.NoError(t, Write(&file, Header{Version: 1, Index: 42}, func(w io.Writer) error {
		_, err := w.Write(body)
		return err
	}))
	return file.Bytes()
}

func read(file []byte) (header Header, body []byte, err error) {
	err = Read(bytes.NewReader(file), func(h Header, r *bufio.Reader) error {
		header = h
		body, err = io.ReadAll(r)
		return err
	})
	return header, body, err
}

func TestRoundTrip(t *testing.T) {
	for _, size := range []int{0, 1, maxFrameBytes, 3*maxFrameBytes + 1} {
		body := bytes.Repeat([]byte("allot"), size)[:size]
		header, got, err := read(write(t, body))
		require.NoError(t, err)
		require.Equal(t, Header{Version: 1, Index: 42}, header)
		require.Equal(t, body, got)
	}
}

func TestAnyDamageIsFoundBeforeItIsHandedOn(t *testing.T) {
	const body = "the state of a cluster"
	file := write(t, []byte(body))
	for i := range file {
		flipped := slices.Clone(file)
		flipped[i] ^= 0x10
		for _, damaged := range [][]byte{flipped, file[:i]} {
			_, got, err := read(damaged)
			require.ErrorIs(t, err, ErrDamaged, "byte %d", i)
			require.Contains(t, []string{"", body}, string(got))
		}
	}
	_, _, err := read(append(file, 0))
	require.ErrorIs(t, err, ErrDamaged)
}

func TestAMissingFrameIsDamage(t *testing.T) {
	file := write(t, make([]byte, 2*maxFrameBytes))
	const start = len(magic) + 4 + 12 + 4
	_, _, err := read(slices.Delete(file, start, start+4+maxFrameBytes+4))
	require.ErrorIs(t, err, ErrDamaged)
}

func TestABodyMustBeReadToItsEnd(t *testing.T) {
	err := Read(bytes.NewReader(write(t, []byte("x"))), func(Header, *bufio.Reader) error { return nil })
	require.ErrorIs(t, err, ErrDamaged)
}
