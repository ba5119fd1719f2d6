package ledger

import (
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
)

// Each folder in testdata has the store and the audit log that one format left
// after formatStory. Users hold such data, so a folder is never changed: a new
// format adds its own, with -pin.
var pin = flag.Bool("pin", false, "write the present format's folder in testdata, which must not exist")

var pinnedGrant = grant(link("bills", 1000), link("water", 500))

func pinnedPayment(g *gateway, value int64, idem, nonce string) Admission {
	a := g.payment(pinnedGrant, value, idem)
	a.Nonce, a.InvocationHash = nonce, hash(nonce)
	return a
}

// formatStory writes each kind of key and event.
func formatStory(t *testing.T) (*bank, *gateway) {
	b := newBank(t, nil)
	g := b.gateway()
	admit := func(value int64, idem string) *Hold {
		b.clock.tick(time.Second)
		return g.admit(pinnedPayment(g, value, idem, "nonce of "+idem))
	}
	response := &Response{Status: 201, ContentType: "application/json", Body: []byte(`{"id":"tx-1"}`)}
	g.settle(admit(1, "executed"), Result{Outcome: Executed, Status: 201, Reason: "status", Reference: "tx-1", Response: response})
	g.refuses(pinnedPayment(g, 1, "executed", "nonce of the retry"), mandate.AlreadyExecuted)
	g.settle(admit(2, "released"), Result{Outcome: NotExecuted, Status: 422})
	g.settle(admit(4, "accepted"), Result{Status: 202, Accepted: true, Reference: "tx-3"})
	h := admit(8, "reconciled")
	g.settle(h, Result{})
	g.reconcile(h.ID(), Executed)
	admit(16, "pending")
	note := Note{Actor: "operator", Reason: "by phone"}
	must.Succeed(t, g.Enrol(t.Context(), pinnedGrant, []string{"DE01"}, note))
	for _, r := range []Revocation{{MandateHash: hash("stolen")}, {AgentThumbprint: link("rogue", 0).Agent}, {PrincipalID: hash("max")}} {
		must.Succeed(t, g.Revoke(t.Context(), r, note))
	}
	g.stop()
	return b, g
}

// dump has a line for each key: the partition, or * for the same in all, then
// the key, its expiry and its value.
func dump(t *testing.T, b *bank) string {
	partitions, history := make(map[string][]int), b.backup()
	for p, contents := range b.contents(t) {
		expiries := make(map[string]int64)
		for _, w := range history[p] {
			expiries[w.Key] = w.Expires
		}
		for key, value := range contents {
			if key == stampKey {
				value = "random"
			}
			line := fmt.Sprintln(key, expiries[key], value)
			partitions[line] = append(partitions[line], p)
		}
	}
	var text strings.Builder
	for _, line := range slices.Sorted(maps.Keys(partitions)) {
		list := strings.ReplaceAll(strings.Trim(fmt.Sprint(partitions[line]), "[]"), " ", ",")
		if len(partitions[line]) == store.Partitions {
			list = "*"
		}
		text.WriteString(list + " " + line)
	}
	return text.String()
}

func parseDump(t *testing.T, text string) (b backup) {
	for line := range strings.Lines(text) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 4)
		expires, err := strconv.ParseInt(fields[2], 10, 64)
		must.Succeed(t, err)
		for p := range b {
			if fields[0] == "*" || slices.Contains(strings.Split(fields[0], ","), strconv.Itoa(p)) {
				b[p] = append(b[p], store.Put(fields[1], []byte(fields[3]), expires))
			}
		}
	}
	return b
}

func readFile(t *testing.T, path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	must.Succeed(t, err)
	return string(data)
}

func TestEveryReleasedFormatOpensAndRebuilds(t *testing.T) {
	for version := 1; version <= format; version++ {
		folder := fmt.Sprint("testdata/format", version)
		for _, rebuilt := range []bool{false, true} {
			b := &bank{newServer(t, nil), t}
			b.clock.tick(10 * time.Second)
			g := b.newGateway()
			g.dir = copyOf(t, filepath.Join(folder, "audit"))
			if rebuilt {
				block, _ := pem.Decode([]byte(readFile(t, folder, "audit-public.pem")))
				key, err := x509.ParsePKIXPublicKey(block.Bytes)
				must.Succeed(t, err)
				must.Succeed(t, second(Recover(t.Context(), b.server, RecoverOptions{Dirs: []string{g.dir}, Keys: []crypto.PublicKey{key}, Now: g.clock})))
			} else {
				b.restore(t, parseDump(t, readFile(t, folder, "store.txt")))
			}
			g.start().wantSpent(pinnedGrant, 29)
			g.refuses(g.payment(pinnedGrant, 472, ""), mandate.LimitTotal)
			g.refuses(pinnedPayment(g, 1, "", "nonce of released"), mandate.Replay)
			g.refuses(pinnedPayment(g, 1, "", "nonce of the retry"), mandate.Replay)
			if response := responseIn(g.refusal(g.payment(pinnedGrant, 1, "executed"), mandate.AlreadyExecuted)); !rebuilt && response.Status != 201 {
				t.Errorf("the response is %+v", response)
			}
			g.refuses(g.payment(pinnedGrant, 4, "accepted"), mandate.IdempotencyUnresolved)
			g.refuses(g.payment(pinnedGrant, 8, "reconciled"), mandate.AlreadyExecuted)
			for _, revoked := range []*Grant{grant(link("stolen", 1)), grant(link("rogue", 1)), NewGrant(hash("max"), "", []Link{link("any", 1)})} {
				g.refuses(g.payment(revoked, 1, ""), mandate.Revoked)
			}
			if enrolled, err := g.Enrolled(t.Context(), pinnedGrant, []string{"DE01"}); !enrolled {
				t.Errorf("the account is not enrolled: %v", err)
			}
			b.clock.tick(time.Minute)
			for _, id := range g.unsettled("") {
				g.reconcile(id, NotExecuted)
			}
			g.pay(pinnedGrant, 491, "pending", Executed)
		}
	}
}

func TestThePresentFormatIsWrittenAsPinned(t *testing.T) {
	b, g := formatStory(t)
	folder := fmt.Sprint("testdata/format", format)
	if *pin {
		public, err := x509.MarshalPKIXPublicKey(auditKey.Public())
		must.Succeed(t, cmp.Or(err, os.Mkdir(folder, 0o755)))
		must.Succeed(t, errors.Join(
			os.WriteFile(filepath.Join(folder, "store.txt"), []byte(dump(t, b)), 0o644),
			os.WriteFile(filepath.Join(folder, "audit-public.pem"), pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}), 0o644),
			os.Remove(filepath.Join(g.dir, ".lock")),
			os.CopyFS(filepath.Join(folder, "audit"), os.DirFS(g.dir))))
	}
	got := steady(dump(t, b) + events(t, g.dir))
	if want := steady(readFile(t, folder, "store.txt") + events(t, filepath.Join(folder, "audit"))); got != want {
		t.Errorf("the stored format has changed, and needs a new version. It is now:\n%s\nand was:\n%s", got, want)
	}
}

// events returns a log's ledger events without the log's own members.
func events(t *testing.T, dir string) (text string) {
	for record, err := range audit.Backward(dir) {
		must.Succeed(t, err)
		if _, members, _ := strings.Cut(string(record.Line), `"event":`); record.Event != "checkpoint" && !strings.HasPrefix(record.Event, "log.") {
			text = members + "\n" + text
		}
	}
	return text
}

var (
	reservationID = regexp.MustCompile(`\b([0-9a-f]{14})[0-9a-f]{18}\b`)
	gatewayID     = regexp.MustCompile(`\b[A-Z2-7]{26}\b("?)(:\d+)?`)
)

// steady blanks what differs from run to run: the random part of ids, and the
// length of the log, in which checkpoints fall by the time.
func steady(text string) string {
	return gatewayID.ReplaceAllString(reservationID.ReplaceAllString(text, "$1"), "GATEWAY$1")
}
