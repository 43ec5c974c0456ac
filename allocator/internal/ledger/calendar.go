package ledger

import (
	"slices"
	"time"
)

// millis is a time on the accounts' clock, or a span of it. Each time is rounded once, so spans add up exactly.
type millis = int64

const (
	dayLength millis = 24 * 60 * 60 * 1000
	// keptDays is how many whole days the accounts have beside the present one.
	keptDays = 400
	// clockTolerance keeps the jitter between two clocks from changing the length of a day.
	clockTolerance millis = 1000
	// lastWallTime is the end of the year 9999, beyond which a day has no name.
	lastWallTime millis = 253_402_300_800_000 - 1
)

// A calendar divides the accounts' clock into periods, and books each to a UTC day. The wall clock only
// chooses those days. How much is counted, and how long it is kept, follow from cluster time alone.
type calendar struct {
	// skipped is the cluster time that restores have jumped over. The accounts' clock is cluster time without it.
	skipped millis
	// offset is the Unix time at which that clock was zero.
	offset millis
	// periods ends with the present one. The others stay until every meter has left them. Views share the array.
	periods []period
}

// A period lasts until the next one starts. A wall clock that goes back can give two the same day.
type period struct {
	day   uint64 // since 1970
	start millis
}

func (v *View) accountsNow() millis { return v.Now.Milliseconds() - v.accounts.skipped }

// unixSecondsIn is what the leader's wall clock will read after some time, in whole seconds.
func (v *View) unixSecondsIn(wait time.Duration) float64 {
	return float64(min(max(v.accountsNow()+v.accounts.offset+wait.Milliseconds(), 0), lastWallTime) / 1000)
}

func (c *calendar) present() period { return c.periods[len(c.periods)-1] }

func (c *calendar) dayAt(t millis) uint64 {
	return uint64(min(max(t+c.offset, 0), lastWallTime) / dayLength)
}

// begin starts a period, in place of one that would be empty.
func (c *calendar) begin(p period) {
	earlier := c.periods
	if c.present().start == p.start {
		earlier = earlier[:len(earlier)-1]
	}
	c.periods = append(slices.Clip(earlier[max(0, len(earlier)-keptDays):]), p)
}

// spans yields each period's day, and its part of the time between two moments, if it has any.
func (c *calendar) spans(from, until millis, yield func(day uint64, from, until millis)) {
	for i, p := range c.periods {
		end := until
		if i+1 < len(c.periods) {
			end = min(end, c.periods[i+1].start)
		}
		if start := max(from, p.start); start < end {
			yield(p.day, start, end)
		}
	}
}

// SetWallClock says what the wall clock reads at some cluster time. That decides the days to which time is booked
// from now on. It is ignored until the meters have followed the last change of day, so the periods stay few.
func (s *State) SetWallClock(now time.Duration, unixMillis int64) {
	v, a := &s.Current, &s.Current.accounts
	offset := min(max(unixMillis, 0), lastWallTime) - (min(now, endOfTime).Milliseconds() - a.skipped)
	if !v.Uses(keepsAccounts) || now < v.Now || a.closing() || max(offset-a.offset, a.offset-offset) < clockTolerance {
		return
	}
	a.offset = offset
	if day := a.dayAt(v.accountsNow()); day != a.present().day {
		s.beginPeriod(period{day, v.accountsNow()})
	}
}

// passMidnights begins a period for each day that the clock has reached. Of a long jump, it skips those that would not be kept.
func (s *State) passMidnights() {
	if !s.Current.Uses(keepsAccounts) {
		return
	}
	a := &s.Current.accounts
	today := a.dayAt(s.Current.accountsNow())
	for day := max(a.present().day+1, today-min(today, keptDays)); day <= today; day++ {
		s.beginPeriod(period{day, millis(day)*dayLength - a.offset})
	}
}

func (s *State) beginPeriod(p period) {
	s.Current.accounts.begin(p)
	s.Current.accounts.nextToClose = Pair{}
}

// skipTo moves cluster time on without counting the time in between, of which a backup knows nothing.
func (s *State) skipTo(now time.Duration) {
	v := &s.Current
	now = max(v.Now, now)
	if v.Uses(keepsAccounts) {
		now = min(now, endOfTime)
		v.accounts.skipped += now.Milliseconds() - v.Now.Milliseconds()
	}
	v.Now = now
}
