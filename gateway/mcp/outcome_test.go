package mcp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/gateway/mcp/internal/mcptest"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/ledger"
)

func failing(status, code int) script {
	return func(w http.ResponseWriter, _ *http.Request, id string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"no"}}`, id, code)
	}
}

func plain(status int) script {
	return func(w http.ResponseWriter, _ *http.Request, _ string) { http.Error(w, "at 10.0.0.7", status) }
}

func TestOutcomes(t *testing.T) {
	const executed, released, unknown = ledger.Executed, ledger.NotExecuted, ledger.OutcomeUnknown
	const mayHaveRun = `"code":1002`
	long := strings.Repeat("x", 2<<20)
	for name, c := range map[string]struct {
		script  script
		outcome ledger.Outcome
		seen    string
	}{
		"no content":               {answering(paid), executed, paid},
		"isError":                  {answering(`{"isError":true,"structuredContent":7}`), unknown, `{"isError":true,"structuredContent":7}`},
		"another's denial":         {answering(`{"isError":true,"structuredContent":{"n":1,"plenipo":{"decision":"DENY"}}}`), unknown, `"structuredContent":{"n":1}`},
		"stated over isError":      {answering(`{"isError":true,"_meta":{"plenipo/outcome":"executed"}}`), executed, `{"isError":true}`},
		"stated over a rule":       {answering(`{"structuredContent":{"state":"Refused"},"_meta":{"plenipo/outcome":"unknown"}}`), unknown, "!_meta"},
		"stated wrongly":           {answering(`{"_meta":{"plenipo/outcome":"Not-Executed"}}`), unknown, `"result":{}`},
		"a rule":                   {answering(`{"structuredContent":{"state":"Refused"}}`), released, "Refused"},
		"a rule beside long text":  {answering(`{"content":"` + long + `","structuredContent":{"state":"Refused"}}`), released, "Refused"},
		"too long for a rule":      {answering(`{"structuredContent":{"state":"Refused","x":"` + long + `"}}`), unknown, "Refused"},
		"input required":           {answering(`{"resultType":"input_required","requestState":"handle"}`), unknown, "!handle"},
		"input required, no label": {answering(`{"inputRequests":{"handle":{}}}`), unknown, "!handle"},
		"only a state, no label":   {answering(`{"requestState":"handle"}`), unknown, "!handle"},
		"input required, stated":   {answering(`{"resultType":"input_required","_meta":{"plenipo/outcome":"not-executed"}}`), released, `"code":1001`},
		"a task":                   {answering(`{"task":{"taskId":"handle"}}`), unknown, "!handle"},
		"a newer task":             {answering(`{"resultType":"task","taskId":"handle"}`), unknown, mayHaveRun},
		"a null result":            {answering(`null`), unknown, `"result":null`},
		"an error":                 {failing(200, -32603), unknown, "-32603"},
		"an error with our code":   {failing(200, mcp.CodeNotRun), unknown, mayHaveRun},
		"a late transport error":   {failing(408, -32000), unknown, mayHaveRun},
		"invalid params":           {failing(400, -32602), unknown, "-32602"},
		"a header mismatch":        {failing(400, -32020), released, "-32020"},
		"401":                      {plain(401), released, "!10.0.0.7"},
		"409":                      {plain(409), unknown, mayHaveRun},
		"502":                      {plain(502), unknown, mayHaveRun},
		"a redirect":               {plain(307), unknown, mayHaveRun},
		"200 without JSON-RPC":     {plain(200), unknown, mayHaveRun},
		"another id":               {func(w http.ResponseWriter, r *http.Request, _ string) { answering(paid)(w, r, "2") }, unknown, "!p1"},
		"another id on a stream":   {func(w http.ResponseWriter, _ *http.Request, _ string) { stream(w, "data: "+result("2", paid)+"\n\n") }, unknown, "!p1"},
		"half an event":            {func(w http.ResponseWriter, _ *http.Request, id string) { stream(w, "data: "+result(id, paid)) }, unknown, mayHaveRun},
		"a dropped connection":     {func(http.ResponseWriter, *http.Request, string) { panic(http.ErrAbortHandler) }, unknown, mayHaveRun},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t).edit("pay", func(tool *mcp.Tool) {
				tool.Outcome = []gateway.OutcomeRule{{At: "/structuredContent/state", In: []string{"Refused"}, Is: released}}
			}).overScript(c.script)
			wantText(t, r.post(toolCall("1", r.Pay(1_00, "", "idem"))).text, `"id":1,`, c.seen)
			retry, forwarded := r.post(toolCall(`"two"`, r.Pay(1_00, "", "idem"))), 1
			switch c.outcome {
			case executed:
				retry.want(200, `"id":"two"`, `"plenipo/replay":true`)
				r.WantLedger(1_00, 0)
			case unknown:
				retry.want(200, "DENY IDEMPOTENCY_UNRESOLVED")
				r.WantLedger(1_00, 1)
			case released:
				forwarded = 2
				r.WantLedger(0, 0)
			}
			if len(r.seen()) != forwarded {
				t.Errorf("%d calls were forwarded, want %d", len(r.seen()), forwarded)
			}
		})
	}
}

func TestNeverSentIsReleased(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	r := newRig(t).overURL(gone.URL, 0)
	r.post(toolCall("1", r.Pay(1_00, "", "idem"))).want(200, `"code":1001`, "!127.0.0.1")
	r.post(initialize).want(502, `"id":0`, `"code":1001`)
	r.WantLedger(0, 0)
}

func TestToolsThatMoveNoMoneyNeedNoReconciling(t *testing.T) {
	for want, s := range map[string]script{`"plenipo/replay":true`: answering(`{"isError":true}`), "ALREADY_EXECUTED": plain(500)} {
		r := newRig(t).overScript(s)
		r.post(toolCall("1", r.Sign("balance", testworld.Read(), struct{}{}, "idem")))
		r.post(toolCall("2", r.Sign("balance", testworld.Read(), struct{}{}, "idem"))).want(200, want)
		r.WantLedger(0, 0)
	}
}

func TestAllowedInputIsRetriedUnderTheSameIdem(t *testing.T) {
	r := newRig(t).edit("pay", func(tool *mcp.Tool) { tool.Elicitation = true })
	r.overScript(func(w http.ResponseWriter, request *http.Request, id string) {
		answering(map[string]string{"1": `{"resultType":"input_required","requestState":"s"}`, "2": paid}[id])(w, request, id)
	})
	r.post(toolCall("1", r.Pay(1_00, "", "idem"))).want(200, "input_required")
	again := r.Pay(1_00, "", "idem")
	again.RequestState = "s"
	r.post(toolCall("2", again)).want(200, paid)
	r.WantLedger(1_00, 0)
}

func TestServerKilledInMidPayment(t *testing.T) {
	onHTTP := func(r *rig) {
		cmd := exec.Command(must.Get(os.Executable()))
		cmd.Env = []string{"HTTP=1", "BOOK=" + string(r.Book)}
		server := must.Get(process.Start(cmd))
		r.T.Cleanup(server.Kill)
		r.overURL(server.URL, 0)
	}
	onStdio := func(r *rig) { r.overStdio() }
	for name, c := range map[string]struct {
		start    func(*rig)
		revision string
	}{"http": {onHTTP, stateless}, "stdio with a session": {onStdio, legacy}, "stdio": {onStdio, stateless}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c.start(r)
			first, second := r.connect(c.revision), r.connect(c.revision)
			if _, err := first.CallTool(t.Context(), r.Pay(1_00, "crash", "idem")); err == nil || !strings.Contains(err.Error(), "may have run") {
				t.Fatalf("the payment gave %v", err)
			}
			second.WantDenial(r.Pay(1_00, "crash", "idem"), mandate.IdempotencyUnresolved)
			if r.WantLedger(1_00, 1); r.Book.Payments() != 1 {
				t.Errorf("%d payments were made", r.Book.Payments())
			}
			if name != "http" {
				second.WantText(r.Pay(2_00, "", ""), "paid 200")
			}
		})
	}
}

func TestPaymentIsSettledAfterItsClientHasGone(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig, connect func() *mcptest.Client) {
		c, payment := connect(), r.Pay(1_00, "progress", "idem")
		payment.SetProgressToken(1)
		ctx, hangUp := context.WithCancel(t.Context())
		go func() {
			<-c.Progress
			hangUp()
		}()
		if _, err := c.CallTool(ctx, payment); err == nil {
			t.Fatal("the call was not cancelled")
		}
		c.WantDenial(r.Pay(1_00, "progress", "idem"), mandate.IdempotencyInProgress)
		_ = r.Book.Proceed()
		r.WantLedger(1_00, 0)
		c.WantText(r.Pay(1_00, "progress", "idem"), "paid 100")
	})
}

func TestHangingUpCancelsAPublicCall(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	cancelled := make(chan struct{})
	r := newRig(t)
	r.overURL(r.listen(script(func(_ http.ResponseWriter, request *http.Request, _ string) {
		hangUp()
		<-request.Context().Done()
		close(cancelled)
	})), time.Hour)
	request := must.Get(http.NewRequestWithContext(ctx, http.MethodPost, r.url, strings.NewReader(toolCall("1", &sdk.CallToolParams{Name: "about"}))))
	request.Header.Set("Content-Type", "application/json")
	if _, err := http.DefaultClient.Do(request); err == nil { //nolint:bodyclose // There is none.
		t.Fatal("the call was answered")
	}
	<-cancelled
}

func TestOnlyTheUpstreamsTimeoutEndsAWait(t *testing.T) {
	const serverTimeout = 200 * time.Millisecond
	r := newRig(t)
	r.overURL(r.listen(script(func(w http.ResponseWriter, _ *http.Request, id string) {
		time.Sleep(2 * serverTimeout)
		stream(w, ": working\n")
		time.Sleep(2 * serverTimeout)
		stream(w, "data: "+result(id, paid)+"\n\n")
	})), 2*time.Minute)
	for _, http2 := range []bool{false, true} {
		front := httptest.NewUnstartedServer(r.proxy.Handler(nil))
		front.EnableHTTP2, front.Config.WriteTimeout = http2, serverTimeout
		front.StartTLS()
		defer front.Close()
		// The handshake is under the same timeout, and may miss it on a busy machine.
		eventually(t, "the result is delivered", func() bool {
			response, err := front.Client().Post(front.URL+"/mcp", "application/json", strings.NewReader(toolCall("1", &sdk.CallToolParams{Name: "about"})))
			if err != nil {
				return false
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return strings.Contains(string(body), paid)
		})
	}
}

func TestSilenceEndsAsUnknown(t *testing.T) {
	r := newRig(t).overStdio(func(c *mcp.Command) { c.Timeout = 2 * time.Second })
	if _, err := r.connect(legacy).CallTool(t.Context(), r.Pay(1_00, "wait", "")); err == nil || !strings.Contains(err.Error(), "may have run") {
		t.Fatalf("the payment gave %v", err)
	}
	r.WantLedger(1_00, 1)
	_ = r.Book.Proceed()
}

func TestLargeResultCostsMemoryInProportion(t *testing.T) {
	const size = 10 << 20
	body := []byte(result("1", `{"_meta":{"plenipo/outcome":"executed"},"content":[`+strings.Repeat(`{"a":[1]},`, size/10)+`0]}`))
	for _, frame := range []struct{ mediaType, before, after string }{{"application/json", "", ""}, {"text/event-stream", "data: ", "\n\n"}} {
		r := newRig(t).overScript(func(w http.ResponseWriter, _ *http.Request, _ string) {
			w.Header().Set("Content-Type", frame.mediaType)
			_, _ = io.WriteString(w, frame.before)
			_, _ = w.Write(body)
			_, _ = io.WriteString(w, frame.after)
		})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		n := must.Get(io.Copy(io.Discard, r.open(t.Context(), "POST", toolCall("1", r.Pay(1_00, "", "idem"))).Body))
		runtime.ReadMemStats(&after)
		// A tree of this result would take forty times its size.
		if allocated := after.TotalAlloc - before.TotalAlloc; n < size || allocated > 10*size {
			t.Errorf("%s: %d bytes arrived and %d were allocated", frame.mediaType, n, allocated)
		} else {
			t.Logf("%s: %.1f times its size", frame.mediaType, float64(allocated)/size)
		}
		r.post(toolCall("2", r.Pay(1_00, "", "idem"))).want(200, "ALREADY_EXECUTED")
	}
}
