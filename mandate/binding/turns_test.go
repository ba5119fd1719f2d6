package binding

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestLargeCallsTakeTurnsAndSmallOnesDoNotWait(t *testing.T) {
	var taken []func()
	for range cap(largeTurns) {
		taken = append(taken, takeTurn(largeCallBytes))
	}
	header, large := http.Header{"Content-Type": {"application/json"}}, []byte("[["+strings.Repeat("0,", largeCallBytes))
	read := make(chan error)
	go func() { _, err := ReadHTTP("POST", "/", header, large, JSON); read <- err }()
	go func() { _, err := ReadTool(large); read <- err }()
	if _, err := ReadHTTP("POST", "/", header, []byte("{}"), JSON); err != nil {
		t.Error(err)
	}
	waiting := 2
	select {
	case <-read:
		waiting--
		t.Error("a large call was read out of turn")
	case <-time.After(100 * time.Millisecond):
	}
	for _, end := range taken {
		end()
	}
	for range waiting {
		if <-read == nil {
			t.Error("an unfinished list was accepted")
		}
	}
	if len(largeTurns) != 0 {
		t.Error("a refusal kept its turn")
	}
}
