// Command bank is a payment API with the guard inside it, as net/http middleware.
// The ledger and the audit log are in a folder, so budgets outlive a restart.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/gateway"
	"github.com/procura/procura/keys"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
	"github.com/procura/procura/verifier/trust"
)

// pidIssuer is the provider that "procura mandate test" plays.
const pidIssuer = "https://test-pid.example"

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	state := flag.String("state", "bank-state", "the `folder` of the ledger and the audit log")
	pidKey := flag.String("pid-key", "test-pid.pem", "`file` with the PID provider's key")
	flag.Parse()

	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := serve(ctx, listener, *state, *pidKey); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, listener net.Listener, state, pidKeyFile string) error {
	// Whose PIDs count. A real provider's have a status: leave out WithoutStatus.
	pidKey, err := keys.LoadPublic(pidKeyFile)
	if err != nil {
		return err
	}
	issuers, err := trust.NewIssuers(
		[]trust.Source{{Issuer: pidIssuer, Key: pidKey, WithoutStatus: true}},
		trust.Options{DefaultVCT: []string{verifier.PIDType}})
	if err != nil {
		return err
	}
	defer issuers.Close()

	// The log is opened first, since its lock keeps a second process out.
	auditKey, err := keys.Load(filepath.Join(state, "audit.pem"))
	if errors.Is(err, fs.ErrNotExist) {
		auditKey, err = keys.Create(filepath.Join(state, "audit.pem"))
	}
	if err != nil {
		return err
	}
	auditLog, err := audit.Open(filepath.Join(state, "audit"), audit.Options{Signer: auditKey})
	if err != nil {
		return err
	}
	defer auditLog.Close()
	store, err := embedded.Open(filepath.Join(state, "data"), embedded.Options{})
	if err != nil {
		return err
	}
	defer store.Close()
	// Create holds only while the log is new too: a lost store is an error.
	spent, err := ledger.Open(ctx, store, ledger.Options{Log: auditLog, Create: true})
	if err != nil {
		return err
	}
	defer spent.Close()
	v := verifier.New(verifier.Config{Issuers: issuers, Ledger: spent, Rate: 100})
	defer v.Close()

	books := newBooks()
	guard := &gateway.Guard{Verifier: v, Audience: "https://bank.example", Owners: books}
	handler, err := guard.Protect(routes, books.api())
	if err != nil {
		return err
	}

	server := &http.Server{Handler: handler, ReadTimeout: 30 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	fmt.Fprintf(os.Stderr, "listening on http://%s\n", listener.Addr())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		// Payments under way are settled before the ledger closes.
		return server.Shutdown(context.Background())
	}
}
