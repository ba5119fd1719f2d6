package mcp

import (
	"strconv"
	"strings"
	"testing"
)

func TestKnownSessionsAreBounded(t *testing.T) {
	fs := newFlights()
	if fs.beginSession(strings.Repeat("s", maxSessionBytes+1)); len(fs.known) != 0 {
		t.Error("a session that is too long to use was kept")
	}
	for n := range maxKnownSessions + 10 {
		fs.beginSession(strconv.Itoa(n))
	}
	if len(fs.known) != maxKnownSessions {
		t.Errorf("%d sessions were kept", len(fs.known))
	}
}
