package main

import (
	"bufio"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

// TestCallScripts runs the transcripts that need an API at $UPSTREAM.
func TestCallScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/call",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			upstream := httptest.NewServer(numberingEcho())
			env.Defer(upstream.Close)
			env.Setenv("UPSTREAM", upstream.URL)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "gateway": gatewayForScript},
	})
}

func numberingEcho() http.Handler {
	var calls atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(w, calls.Add(1), r.Method, r.URL.Path, r.Header.Get("Accept-Language"), string(body))
	})
	mux.HandleFunc("/gone", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGone) })
	mux.HandleFunc("/hostile", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", binding.ProblemMediaType)
		w.WriteHeader(http.StatusUnauthorized)
		_ = json.MarshalWrite(w, binding.NewProblem(mandate.Expired.Refuse("\x1b[2J\ndone")))
	})
	return mux
}

// gatewayForScript starts a gateway from a file, and sets $GATEWAY once it listens.
func gatewayForScript(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("procura", "gateway", "--config", ts.MkAbs(args[0]))
	cmd.Env = append(os.Environ(), "UPSTREAM="+ts.Getenv("UPSTREAM"))
	stderr, err := cmd.StderrPipe()
	ts.Check(err)
	ts.Check(cmd.Start())
	ts.Defer(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if address, ok := strings.CutPrefix(lines.Text(), "listening on "); ok {
			ts.Setenv("GATEWAY", address)
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return
		}
		ts.Logf("%s", lines.Text())
	}
	ts.Fatalf("the gateway did not start")
}
