package binding_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

func TestCheckTarget(t *testing.T) {
	for _, target := range []string{"/", "/a/%41b?x=a+b", "/a//b/", "/a.b/...", "/a;v=1", "/%zz", "/a%", "/a?x=%2f../{}\\`", "/a?", "/it's"} {
		if err := binding.CheckTarget(target); err != nil {
			t.Errorf("%s: %v", target, err)
		}
	}
	for _, target := range []string{
		"", "*", "a", "http://bank.example/a", "//a", `/a/1\..\2`, "/a/%2e%2e/b", "/a/.%2E", "/a/./b", "/..", "/a/..;x/b",
		"/a%2fb", "/a%2Fb", "/a%5c", "/a%00", "/a%1F", "/a%7f", "/1{2}", `/a"`, "/<", "/`", "/a b", "/é", "/a#b",
		"/a?b#c", "/a?b c", "/a?b='", `/a?b="`, "/a?<", "/a?é", "/a?\x7f",
	} {
		t.Run(target, func(t *testing.T) { wantRefusal(t, binding.CheckTarget(target), mandate.MalformedTarget, "") })
	}
}

func TestProfileExampleHash(t *testing.T) {
	got := must.Get(binding.ReadHTTP("GET", "/a/%41b?x=a+b&t=1&t=2", nil, nil, "")).Hash()
	if want := "7EWsU-4Lo7BDVbyHtlgbGIQYURgkKOpJApIZoNIFauQ"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestQueryIsDecodedAsBrowsersDo(t *testing.T) {
	for query, want := range map[string]string{
		"":                  `{}`,
		"&&a&=b&c=d=e":      `{"":"b","a":"","c":"d=e"}`,
		"a=1;b=2":           `{"a":"1;b=2"}`,
		"a=%zz%4%+1%2B":     `{"a":"%zz%4% 1+"}`,
		"a=%FF%FE&b=%E2%82": "{\"a\":\"\ufffd\ufffd\",\"b\":\"\ufffd\"}",
		"a=1&b=2&%61=3&a":   `{"a":["1","3",""],"b":"2"}`,
		"__proto__=x":       `{"__proto__":"x"}`,
	} {
		canonical := `{"body":null,"media_type":null,"method":"HEAD","path":"/A/","query":` + want + `}`
		if args := must.Get(binding.ReadHTTP("HEAD", "/A/?"+query, nil, nil, "")); args.Hash() != b64.Hash(canonical) {
			t.Errorf("%q: hashed %s, want %s", query, must.Get(args.Lookup("")), canonical)
		}
	}
}

func TestBodyHash(t *testing.T) {
	for _, c := range []struct {
		format                   binding.Format
		sent, bare, body, hashed string
	}{
		{binding.JSON, `Application/JSON ; Charset="UTF-8"`, "application/json", ` {"b":42.50, "a":[1e2,"\u0041"]}`, `{"a":[100,"A"],"b":42.5}`},
		{binding.JSON, "application/x+json", "application/x+json", `null`, `null`},
		{binding.Form, "application/x-www-form-urlencoded;charset=utf-8", "application/x-www-form-urlencoded", "b=%31&a=+", `"b=%31&a=+"`},
		{binding.XML, "Text/XML", "text/xml", "<a b=\"1\"/>\r\n", `"<a b=\"1\"/>\r\n"`},
	} {
		args := must.Get(binding.ReadHTTP("POST", "/p", contentType(c.sent), []byte(c.body), c.format))
		canonical := `{"body":` + c.hashed + `,"media_type":"` + c.bare + `","method":"POST","path":"/p","query":{}}`
		if args.Hash() != b64.Hash(canonical) || args.MediaType() != c.bare {
			t.Errorf("hashed %s as %s, want %s", must.Get(args.Lookup("")), args.MediaType(), canonical)
		}
	}
	if empty := must.Get(binding.ReadHTTP("POST", "/p", contentType("text/plain"), nil, binding.Form)); empty.MediaType() != "" {
		t.Errorf("an empty body would be forwarded as %s", empty.MediaType())
	}
}

func TestMediaTypeRefusals(t *testing.T) {
	for _, header := range []http.Header{
		nil,
		contentType("application/x-www-form-urlencoded"),
		contentType("application/json", "application/json"),
		contentType("application/json, text/plain"),
		contentType("application/x,text/y+json"),
		contentType("application/+json"),
		contentType("text/json"),
		contentType("application/json; charset=latin1"),
		contentType("application/json; charset=utf-8; charset=utf-16"),
		contentType("application/json; v=2"),
		{"Content-Type": {"application/json"}, "Content-Encoding": {"gzip"}},
		{"Content-Type": {"application/json"}, "Content-Encoding": {"identity", "gzip"}},
	} {
		_, err := binding.ReadHTTP("POST", "/p", header, []byte(`{}`), binding.JSON)
		wantRefusal(t, err, mandate.UnsupportedMediaType, "Content-")
	}
	for _, method := range []string{"GET", "HEAD"} {
		_, err := binding.ReadHTTP(method, "/p", contentType("application/json"), []byte(`{}`), binding.JSON)
		wantRefusal(t, err, mandate.BodyNotAllowed, method)
	}
}

func TestNumbersMustSurviveCanonicalisation(t *testing.T) {
	for _, number := range []string{"0.1", "42.50", "-0", "0e999", "1E3", "9007199254740992", "1e21", "100000000000000000000000", "0.30000000000000004", "5e-324", "42.500000000000000000000"} {
		if _, err := binding.ReadTool([]byte(`{"n":` + number + `}`)); err != nil {
			t.Errorf("%s: %v", number, err)
		}
	}
	for _, number := range []string{"9007199254740993", "-9007199254740993", "0.10000000000000001", "42.500000000000000001", "1e-400", "3e-324", "0.99999999999999999999"} {
		_, err := binding.ReadTool([]byte(`{"a":[0,{"n":` + number + `}]}`))
		wantRefusal(t, err, malformed, "/a/1/n")
	}
}

func TestReadTool(t *testing.T) {
	for _, absent := range []string{"", "null", " { } "} {
		if got := must.Get(binding.ReadTool([]byte(absent))).Hash(); got != b64.Hash("{}") {
			t.Errorf("%q does not hash as {}", absent)
		}
	}
	for arguments, detail := range map[string]string{
		`[]`: "object", `{"a":1,"\u0061":2}`: "repeated", "{\"a\":\"\xff\"}": "UTF-8", `{"a":"\ud800"}`: "UTF-8",
		`{}{}`: "follows", `{"a":1e999}`: "too large", strings.Repeat(`{"a":`, 100_000): "deep",
	} {
		_, err := binding.ReadTool([]byte(arguments))
		wantRefusal(t, err, malformed, detail)
	}
}

func TestLookup(t *testing.T) {
	body := `{"n":1.50,"s":"1.5","z":null,"*":1,"a/b":[true],"x":1,"X":2}`
	args := must.Get(binding.ReadHTTP("POST", "/p?q=1&r=1&R=2", contentType("application/json"), []byte(body), ""))
	for pointer, want := range map[string]string{
		"/method": `"POST"`, "/query/q": `"1"`, "/body/n": `1.5`, "/body/s": `"1.5"`, "/body/z": `null`, "/body/*": `1`,
		"/body/a~1b/0": `true`, "/body/a~1b/00": ``, "/body/a~1b/1": ``, "/body/none/deeper": ``, "/body/s/deeper": ``,
	} {
		if got := string(must.Get(args.Lookup(pointer))); got != want {
			t.Errorf("%s: got %s, want %s", pointer, got, want)
		}
	}
	for _, pointer := range []string{"/body/x", "/query/r"} {
		_, err := args.Lookup(pointer)
		wantRefusal(t, err, malformed, "could be taken for")
	}
}

func TestResponseText(t *testing.T) {
	const json = "\ufeff" + `{"status":"ok","Status":"no","n":9007199254740993,"o":{},"same":[{"s":"A"},{"s":"A"}],"mixed":[{"s":"A"},{}]}`
	const soap = `<?xml version="1.0"?><s:Envelope xmlns:s="urn:s"><s:Body><R xmlns="urn:r" id="7"><Sts> RJCT </Sts><T>1</T><T>2</T></R></s:Body></s:Envelope>`
	for _, c := range []struct{ body, pointer, want string }{
		{json, "/status", "ok"}, {json, "/n", "9007199254740993"}, {json, "/same/*/s", "A"}, {json, "/mixed/0/s", "A"},
		{json, "/o", "absent"}, {json, "/none", "absent"}, {json, "/same/s", "absent"}, {json, "/mixed/*/s", "error"},
		{soap, "/Envelope/Body/R/Sts", "RJCT"}, {soap, "/Envelope/Body/R/@id", "7"}, {soap, "/Envelope/Body/R", "absent"},
		{soap, "/Envelope/Body/R/T", "error"},
	} {
		got, found, err := must.Get(binding.ReadResponse([]byte(c.body))).Text(must.Get(binding.ParsePointer(c.pointer)))
		if err != nil {
			got = "error"
		} else if !found {
			got = "absent"
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.pointer, got, c.want)
		}
	}
	for _, body := range []string{"", "Bad Gateway", `{"status":"o`, "<html><br></html>"} {
		if _, err := binding.ReadResponse([]byte(body)); err == nil {
			t.Errorf("%q was read", body)
		}
	}
}

func TestProblem(t *testing.T) {
	for _, refusal := range []*mandate.Refusal{mandate.LimitTotal.RefuseAt(0, "spent"), mandate.NoRoute.Refuse("none")} {
		if got := binding.NewProblem(refusal).Refusal(); *got != *refusal {
			t.Errorf("got %v, want %v", got, refusal)
		}
	}
	if got := (binding.Problem{Type: "https://bank.example/expired", Code: "expired"}).Refusal(); got != nil {
		t.Errorf("a service's own problem was taken for the refusal %v", got)
	}
}
