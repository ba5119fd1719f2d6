package statuslist_test

import (
	"bytes"
	"compress/zlib"
	"crypto/ecdsa"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testvectors"
	"github.com/procura/procura/statuslist"
)

func deflate(data []byte) string {
	var out bytes.Buffer
	w := zlib.NewWriter(&out)
	must.Get(w.Write(data))
	w.Close()
	return b64.Encode(out.Bytes())
}

func TestDraftExamples(t *testing.T) {
	var file struct {
		Lists []struct {
			ID, Lst  string
			Bits     int
			Size     int64
			Statuses map[int64]statuslist.Status
		}
		Tokens []struct {
			Token, List string
			IssuerJWK   jsontext.Value
			Now         int64
			Claims      struct{ Sub string }
		}
	}
	if err := json.Unmarshal(testvectors.Read(t, "statuslist/lists.json"), &file, json.MatchCaseInsensitiveNames(true)); err != nil {
		t.Fatal(err)
	}
	if len(file.Lists) != 6 || len(file.Tokens) != 1 {
		t.Fatalf("%d lists and %d tokens", len(file.Lists), len(file.Tokens))
	}
	statuses := map[string]map[int64]statuslist.Status{}
	for _, v := range file.Lists {
		statuses[v.ID] = v.Statuses
		decoded, built := must.Get(statuslist.Decode(v.Bits, v.Lst)), must.Get(statuslist.New(v.Bits, v.Size))
		if decoded.Size() != v.Size {
			t.Fatalf("%s has %d entries, want %d", v.ID, decoded.Size(), v.Size)
		}
		want := make([]statuslist.Status, v.Size)
		for index, status := range v.Statuses {
			want[index] = status
			expect(t, built.Set(index, status), nil)
		}
		for index := range v.Size {
			if got := must.Get(decoded.Get(index)); got != want[index] {
				t.Fatalf("%s[%d] is %v, want %v", v.ID, index, got, want[index])
			}
		}
		if built.Encode() != decoded.Encode() {
			t.Errorf("%s differs when built entry by entry", v.ID)
		}
	}
	v := file.Tokens[0]
	serve := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { must.Get(io.WriteString(w, v.Token)) })
	client := newClient(t, serve, statuslist.ClientOptions{Now: func() time.Time { return time.Unix(v.Now, 0) }})
	authority := &keyAuthority{"https://example.com", must.Get(jws.ParseJWK(v.IssuerJWK)).(*ecdsa.PublicKey)}
	for index := range int64(16) {
		var want error
		if statuses[v.List][index] != statuslist.Valid {
			want = statuslist.ErrRevoked
		}
		expect(t, client.Check(t.Context(), authority, statuslist.Ref{URI: v.Claims.Sub, Index: index}, time.Minute), want)
	}
}

func TestListAgreesWithASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, bits := range []int{1, 2, 4, 8} {
		list := must.Get(statuslist.New(bits, 1+random.Int64N(200)))
		model := make([]statuslist.Status, list.Size())
		for range 1000 {
			index, status := random.Int64N(list.Size()), statuslist.Status(random.IntN(1<<bits))
			model[index] = status
			expect(t, list.Set(index, status), nil)
		}
		list = must.Get(statuslist.Decode(bits, list.Encode()))
		for index, want := range model {
			if got := must.Get(list.Get(int64(index))); got != want {
				t.Fatalf("%d bits: entry %d is %v, want %v", bits, index, got, want)
			}
		}
	}
}

func TestListBounds(t *testing.T) {
	list := must.Get(statuslist.New(2, 8))
	for _, index := range []int64{-1, 8, 1 << 62, -1 << 63} {
		if _, err := list.Get(index); err == nil || list.Set(index, 1) == nil {
			t.Errorf("index %d was accepted", index)
		}
	}
	if list.Set(0, 4) == nil {
		t.Error("4 was stored in two bits")
	}
	for _, shape := range [][2]int{{0, 8}, {3, 8}, {1, 0}, {8, statuslist.MaxListBytes + 1}} {
		if _, err := statuslist.New(shape[0], int64(shape[1])); err == nil {
			t.Errorf("New%v succeeded", shape)
		}
	}
	must.Get(statuslist.Decode(1, deflate(make([]byte, statuslist.MaxListBytes))))
	whole := deflate([]byte{1, 2, 3})
	for _, lst := range []string{"", "!", "AAAA", deflate(nil), whole[:len(whole)-4], deflate(make([]byte, statuslist.MaxListBytes+1))} {
		if _, err := statuslist.Decode(1, lst); err == nil {
			t.Errorf("%.20q was decoded", lst)
		}
	}
}

func TestBombIsNotInflated(t *testing.T) {
	bomb := deflate(make([]byte, 32<<20))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := statuslist.Decode(1, bomb)
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; err == nil || spent > 8<<20 {
		t.Errorf("got %v after allocating %d bytes", err, spent)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(1, deflate([]byte{0xb9, 0xa3}))
	f.Add(8, deflate(make([]byte, 500)))
	f.Fuzz(func(t *testing.T, bits int, lst string) {
		list, err := statuslist.Decode(bits, lst)
		if err != nil {
			return
		}
		again := must.Get(statuslist.Decode(bits, list.Encode()))
		if again.Size() != list.Size() || must.Get(again.Get(list.Size()-1)) != must.Get(list.Get(list.Size()-1)) {
			t.Error("the list changed when encoded again")
		}
	})
}
