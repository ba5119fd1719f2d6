package binding

import (
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestLargeCallsTakeTurnsAndSmallOnesDoNotWait(t *testing.T) {
	for range cap(largeTurns) {
		largeTurns <- struct{}{}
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
	case err := <-read:
		waiting--
		t.Errorf("a large call was read out of turn, with the error %v", err)
	case <-time.After(100 * time.Millisecond):
	}
	for range cap(largeTurns) {
		<-largeTurns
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

func TestAWaitingCallHoldsNoTree(t *testing.T) {
	reader, err := Mapping{
		Action: "pay", Amount: Amount{Value: "/cents", Unit: Minor, Currency: "EUR"}, Payee: Payee{Host: "/to"}, Owner: Owner{None: true},
	}.Compile(nil)
	if err != nil {
		t.Fatal(err)
	}
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, items := range []int{largeCallBytes / 4, MaxBodyBytes / 4} {
		header := http.Header{"Content-Type": {"application/json"}}
		body := []byte(`{"cents":7,"to":"a.example","x":[` + strings.Repeat("0,", items) + `0]}`)
		before := live()
		args, err := ReadHTTP("POST", "/", header, body, JSON)
		if err != nil {
			t.Fatal(err)
		}
		clear(header)
		clear(body)
		reading, err := reader.Read(args, nil)
		if held := live() - before; err != nil || held > 10*len(body) {
			t.Errorf("a body of %d bytes holds %d: %v", len(body), held, err)
		}
		if again, err := reader.Read(args, nil); err != nil || again.Call != reading.Call {
			t.Errorf("read %v, and then %v, %v", reading, again, err)
		}
		runtime.GC()
		if cents, err := args.Lookup("/body/cents"); string(cents) != "7" {
			t.Errorf("found %s, %v", cents, err)
		}
	}
}
