package jsontree

import (
	"errors"
	"strings"
	"testing"
)

func TestExtremeNumbersAreFew(t *testing.T) {
	for _, extreme := range []string{"5e-324", "1E-330", "1.00000000000000012686e+300", "12345678901234567890e280"} {
		list := func(n int) []byte {
			return []byte("[" + strings.Repeat(extreme+",0,-0,1e-9,-1.2345678901234567e-300,", n) + "0]")
		}
		if _, err := Parse(list(maxExtreme + 1)); !errors.Is(err, errExtreme) {
			t.Errorf("%s: got %v", extreme, err)
		}
		if _, err := Parse(list(maxExtreme)); err != nil {
			t.Errorf("%s: %v", extreme, err)
		}
	}
}

// Java's BigDecimal and Python's Decimal write a zero of eight places as 0E-8.
func TestZeroIsNotExtreme(t *testing.T) {
	for _, zero := range []string{"0E-8", "-0.0e-10", "0.000000000000000000e+00"} {
		if _, err := Parse([]byte("[" + strings.Repeat(zero+",", maxExtreme+1) + "0]")); err != nil {
			t.Errorf("%s: %v", zero, err)
		}
	}
}
