package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/internal/loopback"
)

const (
	callTimeout  = 30 * time.Second
	pollInterval = 500 * time.Millisecond
)

// A Client calls one platform. It is safe for concurrent use. When the platform
// says no, the error is a [*Problem].
type Client struct {
	// URL is the platform's public_url: https, or http on loopback.
	URL string
	// Token is the agents' token, or the operator's to change a mandate's status.
	Token string
	// Transport is [http.DefaultTransport] if nil.
	Transport http.RoundTripper
}

// Request has the platform put a mandate to a person.
func (c *Client) Request(ctx context.Context, request agent.Request) (*Ticket, error) {
	request.TTLSeconds = cmp.Or(request.TTLSeconds, int64(agent.DefaultLifetime.Seconds()))
	ticket := new(Ticket)
	if err := c.do(ctx, http.MethodPost, "/v1/mandate-requests", request, ticket); err != nil {
		return nil, err
	}
	return ticket, nil
}

// Result returns the request with a ticket's ID as it stands.
func (c *Client) Result(ctx context.Context, id string) (*Result, error) {
	result := new(Result)
	if err := c.do(ctx, http.MethodGet, "/v1/mandate-requests/"+url.PathEscape(id), nil, result); err != nil {
		return nil, err
	}
	return result, nil
}

// Wait returns the result once it is no longer pending. It outlasts an outage of
// the platform, so give ctx a deadline.
func (c *Client) Wait(ctx context.Context, id string) (*Result, error) {
	var outage error
	for {
		result, err := c.Result(ctx, id)
		problem, answered := errors.AsType[*Problem](err)
		switch {
		case err == nil && result.State != Pending:
			return result, nil
		case errors.Is(err, ErrURL), answered && problem.Status < 500 && problem.Status != http.StatusTooManyRequests:
			return nil, err
		case ctx.Err() == nil:
			outage = err
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), outage)
		case <-time.After(pollInterval):
		}
	}
}

// Revoke ends the mandate with this id for good.
func (c *Client) Revoke(ctx context.Context, mandateID string) error {
	return c.change(ctx, mandateID, "revoke")
}

// Suspend stops a mandate until it is reinstated.
func (c *Client) Suspend(ctx context.Context, mandateID string) error {
	return c.change(ctx, mandateID, "suspend")
}

// Reinstate makes a suspended mandate usable again.
func (c *Client) Reinstate(ctx context.Context, mandateID string) error {
	return c.change(ctx, mandateID, "reinstate")
}

func (c *Client) change(ctx context.Context, mandateID, verb string) error {
	return c.do(ctx, http.MethodPost, "/v1/mandates/"+url.PathEscape(mandateID)+"/"+verb, nil, nil)
}

// ErrURL marks a [Client] whose URL would expose what it sends.
var ErrURL = errors.New("the platform's URL must be https, or http on loopback, since the token and the chain travel over it")

func (c *Client) do(ctx context.Context, method, path string, body, answer any) error {
	if u, err := url.Parse(c.URL); err != nil || !loopback.OrHTTPS(u) {
		return ErrURL
	}
	client := httpapi.Client{URL: c.URL, Token: c.Token, HTTP: &http.Client{Transport: c.Transport, Timeout: callTimeout}}
	err := client.Do(ctx, method, path, body, answer)
	// Its text has the path, which can hold a ticket's ID.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("reaching the platform at %s: %w", c.URL, failed.Err)
	}
	return err
}
