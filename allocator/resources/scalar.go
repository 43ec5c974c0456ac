package resources

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Scalar is an amount in thousandths, so that 0.1 and 0.2 add up to 0.3.
type Scalar int64

// Unit is one CPU, one MiB, or one of any other resource.
const Unit Scalar = 1000

// saturated is where sums stop. No float64 rounds to it, so it marks overflow.
const saturated Scalar = math.MaxInt64

// NewScalar rounds v to the nearest thousandth, halves away from zero.
func NewScalar(v float64) (Scalar, error) {
	thousandths := math.Round(v * float64(Unit))
	switch {
	case math.IsNaN(v):
		return 0, fmt.Errorf("%v is not a number", v)
	case v < 0:
		return 0, fmt.Errorf("%v is negative", v)
	case thousandths >= 1<<63:
		return 0, fmt.Errorf("%v is too large", v)
	}
	return Scalar(thousandths), nil
}

// Float converts the whole and fractional parts separately, as Mesos does.
// That can be one bit from a plain division, and the bit decides ties.
func (s Scalar) Float() float64 {
	return float64(s/Unit) + float64(s%Unit)/float64(Unit)
}

// String gives the amount with at most three decimals.
func (s Scalar) String() string { return string(s.append(nil)) }

// MarshalJSON writes a number with at most three decimals.
func (s Scalar) MarshalJSON() ([]byte, error) { return s.append(nil), nil }

// UnmarshalJSON reads a number, or a string that holds one.
func (s *Scalar) UnmarshalJSON(data []byte) (err error) {
	*s, err = parseScalar(strings.Trim(string(data), `"`))
	return err
}

func (s Scalar) append(out []byte) []byte {
	size := uint64(s)
	if s < 0 {
		out, size = append(out, '-'), -size
	}
	out = strconv.AppendUint(out, size/1000, 10)
	if f := size % 1000; f != 0 {
		out = append(out, '.', byte('0'+f/100), byte('0'+f/10%10), byte('0'+f%10))
		out = bytes.TrimRight(out, "0")
	}
	return out
}

// plus adds two amounts that are not negative.
func (s Scalar) plus(t Scalar) Scalar {
	if s > saturated-t {
		return saturated
	}
	return s + t
}

func (s Scalar) times(n uint64) Scalar {
	if s != 0 && n > uint64(saturated/s) {
		return saturated
	}
	return s * Scalar(n)
}

// parseScalar reads a resource's amount, which must not be lost in rounding.
func parseScalar(text string) (Scalar, error) {
	if s, exact := parseThousandths(text); exact {
		return s, nil
	}
	v, err := parseDecimal(text)
	if err != nil {
		return 0, err
	}
	s, err := NewScalar(v)
	if err == nil && s == 0 && v != 0 {
		return 0, fmt.Errorf("%s is too small: the least amount is 0.001", text)
	}
	return s, err
}

// parseThousandths reads what [Scalar.String] writes. Through a float64, a large
// amount could come back as another, and an offer of it could not be accepted.
func parseThousandths(text string) (s Scalar, exact bool) {
	whole, fraction, _ := strings.Cut(text, ".")
	if whole == "" || len(fraction) > 3 {
		return 0, false
	}
	n, err := strconv.ParseUint(whole+fraction+"000"[len(fraction):], 10, 63)
	return Scalar(n), err == nil && Scalar(n) != saturated
}

// parseDecimal is strconv.ParseFloat without hexadecimals, NaN and infinity.
func parseDecimal(text string) (float64, error) {
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || strings.Trim(text, "0123456789+-.eE") != "" {
		return 0, fmt.Errorf("%q is not a finite decimal number", text)
	}
	return v, nil
}
