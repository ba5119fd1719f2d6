package jsontree

import (
	"errors"
	"strings"
	"testing"
)

func TestTinyNumbersAreFew(t *testing.T) {
	list := func(n int) []byte { return []byte("[" + strings.Repeat("5e-324,0,-0,1e-9,", n) + "0]") }
	if _, err := Parse(list(maxTiny + 1)); !errors.Is(err, errTiny) {
		t.Errorf("got %v", err)
	}
	if _, err := Parse(list(maxTiny)); err != nil {
		t.Error(err)
	}
}
