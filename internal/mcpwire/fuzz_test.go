package mcpwire

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

// FuzzClientMessage checks that a forgiving parser reads in what is forwarded
// just what the guard read, and no chain.
func FuzzClientMessage(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":{"a":1e3},"_meta":{"plenipo/authorization":{"chain":{},"invocation":"x"},"k":1}}}`,
		` {"method":"tools\/call", "jsonrpc":"2.0","id":"\u0031","params":{"_meta":{"PLENIPO\/x":1},"n\u0061me":"\n"}} `,
		`{"jsonrpc":"2.0","id":1,"method":"ping","METHOD":"tools/call","params":{"argumentſ":{}}}`,
		`{"jsonrpc":"2.0","id":-0,"result":{"_meta":{"plenipo/a":1}}}`, `[{"id":1}]`, `{"id":1.5`, `{"":{"":}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, refused := ReadClientMessage(data)
		if refused != nil {
			if answer := refused.Response(m.ID); !jsontext.Value(answer).IsValid() {
				t.Fatalf("the refusal is %s", answer)
			}
			return
		}
		forwarded := OneLine(m.Bytes())
		var seen struct {
			ID     jsontext.Value
			Method string
			Params struct {
				Name, Arguments jsontext.Value
				Meta            map[string]jsontext.Value `json:"_meta"`
			}
		}
		if err := json.Unmarshal(forwarded, &seen, jsonv1.DefaultOptionsV1()); err != nil {
			t.Fatalf("%v in %s", err, forwarded)
		}
		if !bytes.Equal(seen.ID, m.ID) || seen.Method != m.Method ||
			!bytes.Equal(seen.Params.Name, OneLine(m.Params.Get("name"))) || !bytes.Equal(seen.Params.Arguments, OneLine(m.Params.Get("arguments"))) {
			t.Fatalf("a server reads %+v in %s", seen, forwarded)
		}
		for key := range seen.Params.Meta {
			if strings.HasPrefix(key, "plenipo/") {
				t.Fatalf("%s is forwarded", forwarded)
			}
		}
		if again, refused := ReadClientMessage(forwarded); refused != nil || !bytes.Equal(again.Bytes(), forwarded) {
			t.Fatalf("%s does not pass unchanged: %v", forwarded, refused)
		}
	})
}

type testBody struct{ io.Reader }

func (testBody) Close() error { return nil }

func (testBody) Ready() bool { return true }

func readEvents(from io.Reader) (events []Event) {
	reader := NewEventReader(testBody{from})
	for {
		e, err := reader.Next(func() {})
		if err != nil {
			return events
		}
		events = append(events, e)
	}
}

// FuzzEvents checks that it makes no difference how a stream is cut into reads,
// and that a client finds in what is relayed the events that were screened.
func FuzzEvents(f *testing.F) {
	for _, seed := range []string{"\ufeffid: 1\r\ndata: a\r\ndata:b\r\n\r\n", ":\n:x\rdata\r\rid\n:c\nretry: 5\n\ndata:  x\n\n", "\n\ufeffdata: x\n\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		events := readEvents(bytes.NewReader(data))
		if slowly := readEvents(iotest.OneByteReader(bytes.NewReader(data))); !reflect.DeepEqual(events, slowly) {
			t.Fatalf("read whole: %q\nbyte by byte: %q", events, slowly)
		}
		out := httptest.NewRecorder()
		relay := NewClient(out, 0)
		for i, e := range events {
			relay.Event(e)
			events[i].Data = OneLine(e.Data)
		}
		if relayed := readEvents(out.Body); !reflect.DeepEqual(events, relayed) {
			t.Fatalf("screened: %q\nrelayed: %q", events, relayed)
		}
	})
}
