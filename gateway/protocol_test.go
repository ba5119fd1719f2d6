package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
)

func TestAnHTTP2CallOutlastsTheServersWriteTimeout(t *testing.T) {
	t.Parallel()
	const writeTimeout = time.Second
	b := newBank(t, setup{})
	b.answerWith(func(http.ResponseWriter, *http.Request) { time.Sleep(2 * writeTimeout) })
	front := httptest.NewUnstartedServer(b.front.Config.Handler)
	front.EnableHTTP2, front.Config.WriteTimeout = true, writeTimeout
	front.StartTLS()
	defer front.Close()

	c := sign(b.Approve(testworld.Limits(100, 100)), "POST", "/%70ayments/?a=%2f+;", `{"payee":"water.example", "cents":1}`, testworld.Pay(payee, 1))
	request := must.Get(http.NewRequest(c.method, front.URL+c.target, io.MultiReader(strings.NewReader(c.body))))
	request.Header = c.header
	response, err := front.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got := b.calls(); response.ProtoMajor != 2 || response.StatusCode != http.StatusOK || got[0].target != c.target || got[0].body != c.body {
		t.Errorf("%s %s; the API got %+v", response.Proto, response.Status, got)
	}
}

// However a client frames the signed body, the API gets it with a plain length.
func TestEachFramingIsForwardedAlike(t *testing.T) {
	b := newBank(t, setup{})
	agent := b.Approve(testworld.Limits(100, 1000))
	for i, framing := range []struct{ version, rest string }{
		{"1.0", "Content-Length: %[1]d\r\n\r\n%[2]s"},
		{"1.1", "Expect: 100-continue\r\nContent-Length: %[1]d\r\n\r\n%[2]s"},
		{"1.1", "Transfer-Encoding: chunked\r\nTrailer: Amount\r\n\r\n%[1]x;a=b\r\n%[2]s\r\n0\r\nAmount: 9\r\n\r\n"},
		{"1.1", "Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n%[1]x\r\n%[2]s\r\n0\r\n\r\n"},
		{"1.1", "Connection: Upgrade, Content-Type\r\nUpgrade: h2c\r\nContent-Length: %[1]d\r\n\r\n%[2]s"},
	} {
		c, conn := pay(agent, 1), must.Get(net.Dial("tcp", b.front.Listener.Addr().String()))
		fmt.Fprintf(conn, "POST /payments HTTP/%s\r\nHost: bank.example\r\n", framing.version)
		_ = c.header.Write(conn)
		fmt.Fprintf(conn, framing.rest, len(c.body), c.body)
		in, status := bufio.NewReader(conn), 100
		for status == 100 {
			status = must.Get(http.ReadResponse(in, nil)).StatusCode //nolint:bodyclose // the connection is closed
		}
		conn.Close()
		b.wantCalls(i + 1)
		got := b.calls()[i]
		if status != 200 || got.body != c.body || len(got.header) != 2 || got.header.Get("Content-Length") != fmt.Sprint(len(c.body)) {
			t.Errorf("%q: %d; the API got %+v", framing.rest, status, got)
		}
	}
}
