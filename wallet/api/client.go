package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/loopback"
)

const (
	callTimeout    = 30 * time.Second
	pollInterval   = 500 * time.Millisecond
	maxAnswerBytes = 1 << 20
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
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	return call[Ticket](ctx, c, http.MethodPost, "/v1/mandate-requests", body)
}

// Result returns the request with a ticket's ID as it stands.
func (c *Client) Result(ctx context.Context, id string) (*Result, error) {
	return call[Result](ctx, c, http.MethodGet, "/v1/mandate-requests/"+url.PathEscape(id), nil)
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
		case errors.Is(err, errURL), answered && problem.Status < 500 && problem.Status != http.StatusTooManyRequests:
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
	_, err := call[struct{}](ctx, c, http.MethodPost, "/v1/mandates/"+url.PathEscape(mandateID)+"/"+verb, nil)
	return err
}

var errURL = errors.New("the platform's URL must be https, or http on loopback, since the token and the chain travel over it")

func call[T any](ctx context.Context, c *Client, method, path string, body []byte) (*T, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.URL, "/")+path, bytes.NewReader(body))
	if err != nil || !loopback.OrHTTPS(request.URL) {
		return nil, errURL
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	request.Header.Set("Content-Type", "application/json")
	client := http.Client{
		Transport: c.Transport, Timeout: callTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		// Unwrapped, it leaves out the path, which can hold a ticket's ID.
		return nil, fmt.Errorf("reaching the platform at %s: %w", request.URL.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	content := io.LimitReader(response.Body, maxAnswerBytes)
	if response.StatusCode/100 != 2 {
		problem := new(Problem)
		if json.UnmarshalRead(content, problem) != nil || problem.Code == "" {
			problem = &Problem{Code: "unexpected_answer", Detail: "check that the URL is the platform's public_url"}
		}
		problem.Status = response.StatusCode
		return nil, problem
	}
	answer := new(T)
	if err := json.UnmarshalRead(content, answer); err != nil {
		return nil, fmt.Errorf("reading the platform's answer: %w", err)
	}
	return answer, nil
}
