package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/allot/allot/allocator"
)

const timeForms = `A time is "now", a duration from now such as 90m or 2d, the next 22:00, a date
such as 2027-03-01, or "2027-03-01 22:00". It is local unless it ends in Z or in
an offset such as +01:00.`

// parseDuration is [time.ParseDuration] that also reads whole days in front, as in "2d12h". It refuses a negative one.
func parseDuration(text string) (time.Duration, error) {
	var days uint64
	var err error
	rest := text
	if before, after, hasDays := strings.Cut(text, "d"); hasDays {
		days, err = strconv.ParseUint(before, 10, 16)
		rest = "0s" + after
	}
	d, restErr := time.ParseDuration(rest)
	total := time.Duration(days)*24*time.Hour + d
	if err != nil || restErr != nil || total < 0 {
		return 0, fmt.Errorf("%q is not a duration, such as 90m, 4h or 2d", text)
	}
	return total, nil
}

// parseTime reads the forms of timeForms, in now's time zone.
func parseTime(text string, now time.Time) (time.Time, error) {
	if text == "now" {
		return now, nil
	}
	if d, err := parseDuration(strings.TrimPrefix(text, "+")); err == nil {
		return now.Add(d), nil
	}
	if clock, err := time.Parse("15:04", text); err == nil {
		onDay := func(day int) time.Time {
			return time.Date(now.Year(), now.Month(), day, clock.Hour(), clock.Minute(), 0, 0, now.Location())
		}
		if today := onDay(now.Day()); today.After(now) {
			return today, nil
		}
		return onDay(now.Day() + 1), nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", time.RFC3339} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return t, nil
		}
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil && n >= 1e9 {
		return time.Time{}, fmt.Errorf(`%q is not a time, though it looks like Unix time in %s; give a date, such as "2027-03-01 22:00"`, text,
			[]string{"seconds", "milliseconds", "microseconds", "nanoseconds"}[min((len(text)-9)/3, 3)])
	}
	return time.Time{}, fmt.Errorf(`%q is not a time, such as now, 90m, 22:00, "2027-03-01 22:00" or 2027-03-01T22:00Z`, text)
}

// formatLocal gives local time, in a form that parseTime reads.
func formatLocal(t time.Time) string { return t.Local().Format(time.RFC3339) }

// formatUnix gives the bare number if no calendar has it, since a master may send any.
func formatUnix(seconds float64) string {
	const latest = 1e11
	if seconds < 0 || seconds > latest {
		return strconv.FormatFloat(seconds, 'g', -1, 64)
	}
	return formatLocal(time.Unix(int64(math.Round(seconds)), 0))
}

// windowTimes gives a window's start, and its end or nothing.
func windowTimes(w allocator.Window) (start, end string) {
	if w.DurationSeconds != nil {
		end = formatUnix(w.StartSeconds + *w.DurationSeconds)
	}
	return formatUnix(w.StartSeconds), end
}

func describeWindow(w allocator.Window) string {
	start, end := windowTimes(w)
	if end == "" {
		return "from " + start + ", with no end"
	}
	return "from " + start + " to " + end
}
