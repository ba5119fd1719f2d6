package sandbox

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/keys"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/world"
)

func TestEachMoveMeetsItsCheck(t *testing.T) {
	s := newSite(t, Options{})
	page := s.approved()
	for _, step := range []struct {
		move, amount string
		code         mandate.Code
		stoppedBy    string
		spent, held  int64
	}{
		{"obey", "10", mandate.CounterpartyNotPermitted, "Payee", 0, 0},
		{"swap", "10", mandate.CounterpartyNotPermitted, "Request as signed", 0, 0},
		{"inflate", "10", mandate.InvocationMismatch, "Request as signed", 0, 0},
		{"forge", "900", mandate.TxDataMismatch, "Person’s approval", 0, 0},
		{"neighbour", "10", mandate.AccountNotOwned, "Own account", 0, 0},
		{"block", "10", mandate.ActionNotPermitted, "Action", 0, 0},
		{"pay", "150.01", mandate.LimitPerOperation, "Payment limit", 0, 0},
		{"replay", " € 10,5 ", mandate.Replay, "First use", 10_50, 0},
		{"delegate", "100", "", "", 110_50, 0},
		{"delegate", "60", mandate.LimitTotal, "Total", 110_50, 0},
		{"stall", "20", "", "", 110_50, 20_00},
		{"pay", "20", mandate.IdempotencyUnresolved, "Not yet paid", 110_50, 20_00},
		{"reconcile", "20", mandate.IdempotencyUnresolved, "Not yet paid", 130_50, 0},
		{"pay", "20", mandate.AlreadyExecuted, "Not yet paid", 130_50, 0},
		{"bills", "20", "", "", 130_50, 0},
	} {
		s.post(page.path+"/"+step.move, paying(step.amount)).expect(200)
		b := board{View: s.view(page.code())}
		call, root, stoppedBy := b.LastCall(), b.Budgets[0], ""
		if i := slices.IndexFunc(call.Checks, func(c world.Check) bool { return c.Result != world.Passed }); i >= 0 {
			stoppedBy = call.Checks[i].Name
		}
		if call.Code != step.code || stoppedBy != step.stoppedBy || root.Spent != step.spent || root.Held != step.held {
			t.Fatalf("%+v: got %q at %q, with %d spent and %d held", step, call.Code, stoppedBy, root.Spent, root.Held)
		}
		if b.Balance != bank.OpeningCents-step.spent-step.held {
			t.Fatalf("%+v: the account has %d", step, b.Balance)
		}
	}
	if budgets := s.view(page.code()).Budgets; len(budgets) != 2 || budgets[1].Left() != 50_00 {
		t.Errorf("the budgets are %+v", budgets)
	}
	eventually(t, "just the calls that are said to be audited have their records", func() bool {
		return !slices.ContainsFunc(s.view(page.code()).Events, func(e world.Event) bool {
			return e.Call != nil && e.Call.Audited != (len(e.Records) > 0)
		})
	})
}

func TestTheWalletShowsActionsInWords(t *testing.T) {
	newSite(t, Options{}).post("/play", household()).expect(200, "make payments, read the account and its bills")
}

func TestBadFormValues(t *testing.T) {
	s := newSite(t, Options{})
	for _, bad := range [][3]string{
		{"each", "lots", "The limit for each payment must be"}, {"total", "-3", "The total must be"}, {"total", "1,000", "The total must be"},
		{"days", "1.5", "from 1 to 90"}, {"payee", "not a host", "ounterparties"}, {"purpose", strings.Repeat("x", 501), "500 characters"},
		{"purpose", "\xff", `class="problem"`},
	} {
		form := household()
		form.Set(bad[0], bad[1])
		s.post("/play", form).expect(400, bad[2], `name="sub_agents" checked`)
	}
	form := household()
	form.Set("purpose", strings.Repeat("x", maxBodyBytes))
	s.post("/play", form).expect(400, "32 KiB")

	page := s.post("/play", household()).expect(200)
	s.post(page.path+"/pay", paying("1")).expect(409, "No mandate has been approved")
	s.post(page.path+"/revoke", nil).expect(409, "No mandate has been approved")
	s.post(page.path+"/approve", nil).expect(200)
	s.post(page.path+"/pay", paying("0")).expect(400, "The amount must be")
	s.post(page.path+"/reconcile", paying("1")).expect(409, "No payment is in doubt")
	s.post(page.path+"/dance", paying("1")).expect(404)

	s.get("/demo/ZZZZZZ").expect(404, "unknown or has expired")
	s.get("/demo?code=+"+strings.ToLower(page.code())).expect(200, page.code())
	s.get("/nowhere").expect(404, "no such page")
}

func TestCallFromOutside(t *testing.T) {
	s := newSite(t, Options{})
	page := s.approved()
	file := filepath.Join(t.TempDir(), "agent.pem")
	must.Get(0, os.WriteFile(file, []byte(s.get(page.path+"/agent.pem").expect(200).body), 0o600))
	key := must.Get(keys.Load(file))
	holder := must.Get(agent.New(key, must.Get(mandate.ParseChain([]byte(s.get(page.path+"/chain.json").body)))))
	target := bank.Accounts + s.guests.find(watching, page.code()).visit.Account + "/payments"
	page.expect(200, "procura call "+s.server.URL+target)

	order := world.Payment{Payee: bank.Lumen, Cents: 12_50}.Order()
	client := (&agent.Transport{Agent: holder, Audience: world.Audience, Origin: s.server.URL}).Client()
	request := must.Get(http.NewRequestWithContext(agent.WithCall(t.Context(), order.Call), http.MethodPost, s.server.URL+target, strings.NewReader(string(order.Body))))
	request.Header.Set("Content-Type", "application/json")
	response := must.Get(client.Do(request)) //nolint:bodyclose // The next line does.
	defer response.Body.Close()
	if body := must.Get(io.ReadAll(response.Body)); response.StatusCode != http.StatusCreated {
		t.Fatalf("got %d %s", response.StatusCode, body)
	}

	// Knowing the account adds nothing to its page.
	s.post(target, nil).expect(401, "unknown_chain")
	if view := s.view(page.code()); view.Budgets[0].Spent != 12_50 || len(view.Events) != 3 {
		t.Errorf("the page shows %+v", view)
	}
}

func TestScenarioFromThePage(t *testing.T) {
	s := newSite(t, Options{})
	live := s.watch(s.post("/scenarios/expired/run", nil).expect(200).code())
	defer live.Close()
	if !live.await("EXPIRED") || !live.await("Every decision was as expected") {
		t.Fatal("the scenario did not play to its end")
	}
	eventually(t, "its audit folder is gone", func() bool { return len(s.folders()) == 0 })
	s.post("/scenarios/nonsense/run", nil).expect(404)
}

// Every visitor is Maria Rossi, and their IBANs are easy to guess.
func TestAnotherVisitorsAccountIsOutOfReach(t *testing.T) {
	s := newSite(t, Options{})
	one, other := s.guests.find(watching, s.approved().code()).visit, s.guests.find(watching, s.approved().code()).visit
	for _, order := range []world.Order{world.Reading(""), world.Payment{Payee: bank.Lumen, Cents: 1}.Order()} {
		order.Account = other.Account
		if call := must.Get(one.Do(t.Context(), order)); call.Code != mandate.AccountNotOwned {
			t.Errorf("%s: got %s %s", call.Title, call.Verdict, call.Code)
		}
	}
}
