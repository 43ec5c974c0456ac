package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseTime(t *testing.T) {
	now := time.Date(2027, 2, 28, 12, 30, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"now":                       "2027-02-28T11:30:00Z",
		"90m":                       "2027-02-28T13:00:00Z",
		"+2d12h":                    "2027-03-02T23:30:00Z",
		"22:00":                     "2027-02-28T21:00:00Z",
		"02:00":                     "2027-03-01T01:00:00Z",
		"2027-03-05":                "2027-03-04T23:00:00Z",
		"2027-03-05 22:00":          "2027-03-05T21:00:00Z",
		"2027-03-05T22:00Z":         "2027-03-05T22:00:00Z",
		"2027-03-05T22:00:07-05:00": "2027-03-06T03:00:07Z",
	} {
		got, err := parseTime(text, now)
		require.NoError(t, err, text)
		assert.Equal(t, want, got.UTC().Format(time.RFC3339), text)
	}
	for _, text := range []string{"", "30", "-5m", "d", "1.5d", "2d-1h", "25:00", "2027-02-30", "1800000000", "tuesday"} {
		_, err := parseTime(text, now)
		assert.ErrorContains(t, err, "is not a time", text)
	}
}
