// Package fetch reads small documents from servers that are not trusted to be
// quick, brief or polite.
package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"
)

// A Request asks for one document. It is a POST if it has a Body, which must be
// a question that is safe to ask twice.
type Request struct {
	URL      string
	Header   http.Header
	Body     []byte
	Timeout  time.Duration
	MaxBytes int64
}

// A StatusError is an answer outside 2xx. Redirects are among them.
type StatusError int

func (e StatusError) Error() string { return fmt.Sprintf("the server answered HTTP %d", int(e)) }

// ErrTooLarge marks an answer longer than MaxBytes, after any decompression.
var ErrTooLarge = errors.New("the answer is too large")

// Do returns the body of a 2xx answer. It takes only the transport from client,
// which may be nil, so no redirect is followed and no cookie is sent. Its
// errors leave out the URL, whose path may identify a person.
func (r Request) Do(ctx context.Context, client *http.Client) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	method := http.MethodGet
	if r.Body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, r.URL, bytes.NewReader(r.Body))
	if err != nil || request.URL.User != nil {
		return nil, errors.New("the URL is malformed or holds credentials")
	}
	// Left empty the header is not sent, but lets net/http try again when the
	// server has just closed an idle connection.
	request.Header["Idempotency-Key"] = nil
	maps.Copy(request.Header, r.Header)
	direct := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if client != nil {
		direct.Transport = client.Transport
	}
	response, err := direct.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return nil, withURL.Err
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, StatusError(response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, r.MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if int64(len(body)) > r.MaxBytes {
		return nil, fmt.Errorf("%w: over %d bytes", ErrTooLarge, r.MaxBytes)
	}
	return body, nil
}

// Text returns a fetched token without the byte order mark and white space that
// it may have gained as a file.
func Text(body []byte) string {
	return string(bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))))
}
