package statuslist_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/statuslist"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier/trust"
)

// A platform revokes a mandate, and a verifier that trusts its key finds out.
func ExamplePublisher() {
	ctx, key, mux := context.Background(), newKey(), http.NewServeMux()
	server := httptest.NewTLSServer(mux)
	defer server.Close()
	state := must.Get(embedded.InMemory(embedded.Options{}))
	defer state.Close()

	publisher := must.Get(statuslist.NewPublisher(statuslist.PublisherOptions{Store: state, BaseURL: server.URL + "/status", Key: key}))
	mux.Handle("/status/", publisher)
	ref := must.Get(publisher.Allocate(ctx)) // goes into the mandate's status claim

	publishers := must.Get(trust.NewPublishers(
		[]trust.StatusSource{{Origin: server.URL, Key: key.Public()}},
		trust.Options{Client: server.Client()},
	))
	defer publishers.Close()
	fmt.Println("valid:", publishers.CheckStatus(ctx, ref, 0) == nil)

	if err := publisher.Revoke(ctx, ref); err != nil {
		panic(err)
	}
	fmt.Println("revoked:", errors.Is(publishers.CheckStatus(ctx, ref, 0), statuslist.ErrRevoked))
	// Output:
	// valid: true
	// revoked: true
}
