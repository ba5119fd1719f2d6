//go:build conformance

package conformance

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testbridge"
)

const (
	direct  = "direct"
	gateway = "gateway"
	bridge  = "bridge"

	success = "SUCCESS"
)

// baseline is how many checks the server passes on its own.
var baseline = map[string]int{"2025-11-25": 82, "2026-07-28": 165}

// deliberate names each check that a safety rule changes, as "REVISION WAY
// SCENARIO/CHECK", with the rule. There is none at present; docs/bridge.md would
// have to name it too.
var deliberate = map[string]string{}

// An outcome is what the suite said of each check, which may be made repeatedly.
type outcome map[string][]check

type check struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Error  string `json:"errorMessage"`
}

func (o outcome) count(status string) (n int) {
	for name := range o {
		n += strings.Count(o.statuses(name), status)
	}
	return n
}

func (o outcome) statuses(name string) string {
	var all []string
	for _, c := range o[name] {
		all = append(all, c.Status)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestConformance(t *testing.T) {
	server := filepath.Join(t.TempDir(), "everything-server")
	if output, err := exec.Command("go", "build", "-o", server, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput(); err != nil {
		t.Fatalf("building the server: %v\n%s", err, output)
	}
	for revision, want := range baseline {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			alone := run(t, server, revision, direct)
			if got := alone.count(success); got != want {
				t.Errorf("the server alone passes %d checks, not %d", got, want)
			}
			for _, way := range []string{gateway, bridge} {
				compare(t, revision+" "+way, alone, run(t, server, revision, way))
			}
		})
	}
}

func compare(t *testing.T, label string, alone, through outcome) {
	names := slices.Concat(slices.Collect(maps.Keys(alone)), slices.Collect(maps.Keys(through)))
	for entry := range deliberate {
		if name, ok := strings.CutPrefix(entry, label+" "); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		rule, differs := deliberate[label+" "+name], alone.statuses(name) != through.statuses(name)
		switch {
		case differs && rule == "":
			t.Errorf("%s %s: %v, but directly %v", label, name, through[name], alone[name])
		case differs:
			fmt.Printf("%s %s differs on purpose: %s\n", label, name, rule)
		case rule != "":
			t.Errorf("%s %s no longer differs: take it off the list", label, name)
		}
	}
}

// run gives each way a server of its own, since the suite changes its tools.
func run(t *testing.T, server, revision, way string) outcome {
	site := testbridge.New(t)
	url := startServer(t, server, site.FreeAddress(), revision)
	if way != direct {
		tools := `"*": {public: true}`
		if way == bridge {
			tools += guardedTools(t, url)
		}
		site.Guard(fmt.Sprintf("{url: %q}", url),
			`public_methods: ["resources/*", "prompts/*", "completion/*", "subscriptions/*", "tasks/*"], tools: {`+tools+`}`)
		url = site.URL
	}
	if way == bridge {
		url = site.Start(append(site.BridgeArgs(site.Approve()), "--listen", "127.0.0.1:0")...).URL + "/mcp"
	}

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	// It exits with 1 when a check fails, which is for compare to judge.
	output, _ := exec.CommandContext(ctx, "node_modules/.bin/conformance", "server", "--url", url, "--requirements", revision, "--output-dir", site.Path("results")).CombinedOutput()
	got := readResults(site.Path("results"))
	if len(got) == 0 {
		t.Fatalf("the suite gave no results:\n%s", output)
	}
	fmt.Printf("%s %-8s %d passed, %d failed\n", revision, way, got.count(success), got.count("FAILURE"))
	if way == bridge {
		wantSignedCalls(t, site)
	}
	return got
}

func startServer(t *testing.T, server, address, revision string) (url string) {
	cmd := exec.CommandContext(t.Context(), server, "-http", address, fmt.Sprint("-stateless=", revision >= "2026"))
	must.Get(0, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			must.Get(0, conn.Close())
			return "http://" + address + "/mcp"
		}
	}
	t.Fatal("the server did not start")
	return ""
}

func guardedTools(t *testing.T, url string) (entries string) {
	session := must.Get(mcp.NewClient(&mcp.Implementation{Name: "lister", Version: "1"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: url}, nil))
	defer session.Close()
	for tool, err := range session.Tools(t.Context(), nil) {
		entries += fmt.Sprintf(", %q: {action: conformance.call, amount: none, payee: none, owner: none}", must.Get(tool, err).Name)
	}
	return entries
}

// wantSignedCalls shows that the suite did not just use public tools.
func wantSignedCalls(t *testing.T, site *testbridge.Site) {
	_ = site.Gateway.Stop()
	signed := 0
	for _, segment := range must.Get(filepath.Glob(site.Path("audit/*"))) {
		text, _ := os.ReadFile(segment)
		signed += strings.Count(string(text), "conformance.call")
	}
	if signed == 0 {
		t.Error("the gateway's audit log has no signed call")
	}
}

var resultsFolder = regexp.MustCompile(`^server-(.*)-\d{4}-\d\d-\d\dT`)

func readResults(dir string) outcome {
	all := outcome{}
	for _, file := range must.Get(filepath.Glob(filepath.Join(dir, "*", "checks.json"))) {
		scenario := resultsFolder.FindStringSubmatch(filepath.Base(filepath.Dir(file)))[1]
		var checks []check
		must.Get(0, json.Unmarshal(must.Get(os.ReadFile(file)), &checks))
		for _, c := range checks {
			// These log traffic, and judge nothing.
			if c.Status != "INFO" {
				all[scenario+"/"+c.ID] = append(all[scenario+"/"+c.ID], c)
			}
		}
	}
	return all
}
