//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/internal/testworld"
)

// Totals are small, so that most mandates are used up and each fault has budgets
// to forget. Two children together may spend more than their root.
const (
	rootTotal  = 1000
	childTotal = 700
)

// traffic keeps paying, retrying and replaying through every gateway.
type traffic struct {
	world *testworld.World
	bank  *bank
	nodes []*node

	// served counts the payments that each gateway has seen through.
	served []atomic.Int64
	stop   atomic.Bool
	ended  sync.WaitGroup

	mu       sync.Mutex
	random   *rand.Rand
	families [][]*testworld.Agent
	intents  []intent
}

// An intent may run once: under its idem if it has one, else under its one signature.
type intent struct {
	order
	agent *testworld.Agent
	idem  bool
	first payment
}

func startTraffic(t *testing.T, w *testworld.World, b *bank, nodes []*node, seed uint64) *traffic {
	tr := &traffic{world: w, bank: b, nodes: nodes, served: make([]atomic.Int64, len(nodes)), random: rand.New(rand.NewPCG(seed, 1))}
	b.setFate(func() fate {
		if n := rand.IntN(40); n <= int(droppedUnpaid) {
			return fate(n)
		}
		return paid
	})
	for worker := range 12 {
		tr.ended.Go(func() {
			for i := worker; !tr.stop.Load(); i++ {
				p, isNew := tr.next()
				if a := nodes[i%len(nodes)].pay(p); a.status == 200 && isNew {
					tr.served[i%len(nodes)].Add(1)
				} else if a.status == 0 || a.status == 503 {
					time.Sleep(20 * time.Millisecond)
				}
				// Pacing leaves the faults some of the machine.
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
	t.Cleanup(tr.end)
	return tr
}

func (tr *traffic) end() {
	tr.stop.Store(true)
	tr.ended.Wait()
}

// recent picks among n things, mostly among the latest, which a store that goes
// back in time forgets first.
func (tr *traffic) recent(n int, mean float64) int {
	return max(n-1-int(tr.random.ExpFloat64()*mean), 0)
}

func (tr *traffic) next() (p payment, isNew bool) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if len(tr.intents) > 0 && tr.random.IntN(3) == 0 {
		old := tr.intents[tr.recent(len(tr.intents), []float64{3, 300}[tr.random.IntN(2)])]
		if old.idem && tr.random.IntN(4) > 0 {
			return old.sign(old.agent, testworld.Idem(old.Intent)), false
		}
		return old.first, false
	}
	if len(tr.intents) >= 20*len(tr.families) {
		root := tr.world.Approve(testworld.Limits(200, rootTotal))
		child := testworld.Limits(200, childTotal)
		tr.families = append(tr.families, []*testworld.Agent{root, root.Delegate(child), root.Delegate(child)})
	}
	family, member := tr.recent(len(tr.families), []float64{0.5, 10}[tr.random.IntN(2)]), tr.random.IntN(3)
	in := intent{agent: tr.families[family][member], idem: tr.random.IntN(2) == 0,
		Cents: 50 + tr.random.Int64N(150), Mandate: fmt.Sprintf("%d/%d", family, member), Intent: fmt.Sprintf("intent-%016d", len(tr.intents))}
	if in.idem {
		in.first = in.sign(in.agent, testworld.Idem(in.Intent))
	} else {
		in.first = in.sign(in.agent)
	}
	tr.intents = append(tr.intents, in)
	return in.first, true
}

// flows waits until every gateway has seen some new payments through.
func (tr *traffic) flows(t *testing.T) {
	t.Helper()
	for i := range tr.nodes {
		want := tr.served[i].Load() + 5
		testserver.Eventually(t, func() error {
			if tr.served[i].Load() < want {
				p, _ := tr.next()
				return fmt.Errorf("gateway %d serves no payments: %+v", i, tr.nodes[i].pay(p))
			}
			return nil
		})
	}
}

// broken returns the promises that the bank's books show to be broken.
func (b *bank) broken() (violations []string) {
	spent, runs := map[string]int64{}, map[string]int{}
	for _, e := range b.executions() {
		family, member, _ := strings.Cut(e.Mandate, "/")
		if spent[family] += e.Cents; spent[family] > rootTotal {
			violations = append(violations, fmt.Sprintf("root %s spent %d of %d", family, spent[family], rootTotal))
		}
		if spent[e.Mandate] += e.Cents; member != "0" && spent[e.Mandate] > childTotal {
			violations = append(violations, fmt.Sprintf("child %s spent %d of %d", e.Mandate, spent[e.Mandate], childTotal))
		}
		if runs[e.Intent]++; runs[e.Intent] > 1 {
			violations = append(violations, e.Intent+" ran again")
		}
	}
	return violations
}

// unaudited returns the executed calls that no gateway's log admits.
func (b *bank) unaudited(t *testing.T, nodes []*node) (missing []string) {
	admitted := map[string]bool{}
	for _, n := range nodes {
		n.run(0, "audit", "verify", "audit", "--key", "audit.pem")
		for record, err := range audit.Backward(n.path("audit")) {
			must.Succeed(t, err)
			var admission struct {
				ArgsHash string `json:"args_hash"`
			}
			if record.Event == "admission" {
				must.Succeed(t, record.Decode(&admission))
				admitted[admission.ArgsHash] = true
			}
		}
	}
	for _, e := range b.executions() {
		if !admitted[e.argsHash] {
			missing = append(missing, e.Intent+" is in no audit log")
		}
	}
	return missing
}
