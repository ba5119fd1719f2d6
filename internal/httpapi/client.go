package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// A Client calls one of Procura's APIs.
type Client struct {
	URL, Token string
	// HTTP is http.DefaultClient if nil. Redirects are never followed.
	HTTP *http.Client
}

// Do sends body and decodes the answer into answer; either may be nil. If the
// API refuses, the error is a [*Problem].
func (c *Client) Do(ctx context.Context, method, path string, body, answer any) error {
	var payload []byte
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.URL, "/")+path, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	client := *cmp.Or(c.HTTP, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text := io.LimitReader(response.Body, 16<<20)
	if response.StatusCode/100 != 2 {
		problem := new(Problem)
		if json.UnmarshalRead(text, problem) != nil || problem.Detail == "" {
			return Problemf(response.StatusCode, "", "%s answered %s; check the address", c.URL, response.Status)
		}
		return problem
	}
	if answer != nil && json.UnmarshalRead(text, answer) != nil {
		return fmt.Errorf("%s did not answer as this API does; check the address", c.URL)
	}
	return nil
}
