package vectors

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/mandate"
	arguments "github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
	"github.com/procura/procura/verifier/trust"
)

// A Result is what the verifier made of one vector.
type Result struct {
	ID     string   `json:"id"`
	Passed bool     `json:"passed"`
	Want   Decision `json:"want"`
	Got    Decision `json:"got"`
	// Detail is the verifier's reason for a refusal.
	Detail string `json:"detail,omitempty"`
}

// Run puts each vector to a new verifier with an empty ledger, no idempotency
// and no network. An error means that a vector could not be run at all.
func (f *File) Run(ctx context.Context) ([]Result, error) {
	issuers, err := f.Trust()
	if err != nil {
		return nil, err
	}
	defer issuers.Close()
	results := make([]Result, len(f.Vectors))
	for i, vector := range f.Vectors {
		if results[i], err = vector.run(ctx, issuers); err != nil {
			return nil, fmt.Errorf("vector %.80q: %w", vector.ID, err)
		}
	}
	return results, nil
}

// Trust returns the file's PID providers. Their status lists are never fetched,
// so that running somebody else's file sends nothing anywhere.
func (f *File) Trust() (*trust.Issuers, error) {
	issuers, err := trustOffline(f.Issuers, verifier.PIDType)
	if err != nil {
		return nil, fmt.Errorf("trustedIssuers: %w", err)
	}
	return issuers, nil
}

func trustOffline(issuers []Issuer, usualTypes ...string) (*trust.Issuers, error) {
	var sources []trust.Source
	for _, issuer := range issuers {
		key, err := jws.ParseJWK(issuer.JWK)
		if err != nil {
			return nil, fmt.Errorf("%.80q: %w", issuer.Name, err)
		}
		sources = append(sources, trust.Source{Issuer: issuer.Name, Key: key, VCT: issuer.Types, WithoutStatus: issuer.WithoutStatus})
	}
	return trust.NewIssuers(sources, trust.Options{Client: &http.Client{Transport: offline{}}, DefaultVCT: usualTypes})
}

type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("vectors run without a network")
}

// Request returns the vector as a verifier takes it.
func (v *Vector) Request() (verifier.Request, error) {
	if err := v.check(); err != nil {
		return verifier.Request{}, err
	}
	call, err := v.Service.States.call()
	request := verifier.Request{Chain: v.Chain, Invocation: *v.Invocation, Audience: v.Service.Audience, Call: call}
	if err != nil || v.Service.States.Arguments == nil {
		return request, err
	}
	if request.Arguments, err = arguments.ReadTool(v.Service.States.Arguments); err != nil {
		return request, fmt.Errorf("verifier.expected.arguments: %w", err)
	}
	request.Call.ArgsHash = request.Arguments.Hash()
	return request, nil
}

func (v *Vector) run(ctx context.Context, issuers *trust.Issuers) (Result, error) {
	request, err := v.Request()
	if err := errors.Join(err, ctx.Err()); err != nil {
		return Result{}, err
	}
	now := func() time.Time { return time.Unix(v.Service.Now, 0) }
	memory, err := embedded.InMemory(embedded.Options{Now: now})
	if err != nil {
		return Result{}, err
	}
	defer memory.Close()
	empty, err := ledger.Open(ctx, memory, ledger.Options{Create: true, Now: now})
	if err != nil {
		return Result{}, err
	}
	defer empty.Close()
	extensions, err := v.Service.Extensions.open()
	if err != nil {
		return Result{}, fmt.Errorf("verifier.extensions: %w", err)
	}
	defer extensions.Close()
	judge := verifier.New(verifier.Config{Issuers: issuers, Ledger: empty, WithoutIdempotency: true, Extensions: extensions, Now: now})
	defer judge.Close()

	result := Result{ID: v.ID, Want: v.Expect, Got: Decision{Verdict: Allow}}
	if _, err := judge.Verify(ctx, request); err != nil {
		refusal := mandate.AsRefusal(err)
		result.Got, result.Detail = Decision{Verdict: Deny, Code: refusal.Code}, refusal.Detail
		if refusal.At != mandate.NoDepth {
			result.Got.At = &refusal.At
		}
	}
	result.Passed = result.Got.meets(v.Expect)
	return result, nil
}
