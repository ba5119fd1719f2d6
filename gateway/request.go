package gateway

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

// A request is an HTTP request as far as it has been checked.
type request struct {
	route *route
	// target is the path and query exactly as they were sent.
	target      string
	body        []byte
	contentType string
	attempt     Attempt
	reading     binding.Reading
}

// read makes the checks that come before verification, in the profile's order.
func (q *request) read(r *http.Request, routes *router) error {
	if err := q.readRoute(r, routes); err != nil {
		return err
	}
	if q.route.operation == nil {
		q.contentType = r.Header.Get("Content-Type")
		return q.readBody(r)
	}
	if err := q.readAuthorization(r.Header); err != nil {
		return err
	}
	if err := q.readCall(r); err != nil {
		return q.chainFirst(err)
	}
	return nil
}

// chainFirst returns a fault in the chain's form rather than err, a fault in the
// call. The verifier's cache spares honest calls from decoding the chain.
func (q *request) chainFirst(err error) error {
	if _, chainErr := mandate.ParseChainHeader(q.attempt.ChainHeader); chainErr != nil {
		return chainErr
	}
	return err
}

func targetOf(r *http.Request) string {
	if r.RequestURI == "" {
		return r.URL.RequestURI()
	}
	return r.RequestURI
}

func (q *request) readRoute(r *http.Request, routes *router) error {
	q.target = targetOf(r)
	if err := binding.CheckTarget(q.target); err != nil {
		return err
	}
	if (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.ContentLength != 0 {
		return mandate.BodyNotAllowed.Refuse("a %s request takes no body", r.Method)
	}
	q.attempt.Method = r.Method
	q.attempt.Path, _, _ = strings.Cut(q.target, "?")
	if q.route, q.attempt.PathParams = routes.match(r.Method, q.attempt.Path); q.route == nil {
		return mandate.NoRoute.Refuse("this service has no route for this method and path")
	}
	if q.route.refusal != "" {
		return mandate.NoRoute.Refuse("%s", q.route.refusal)
	}
	q.attempt.Path = q.route.pattern.respell(q.attempt.Path, q.attempt.PathParams)
	return nil
}

func (q *request) readAuthorization(header http.Header) error {
	chain, invocation := header[binding.HeaderChain], header[binding.HeaderInvocation]
	switch {
	case len(chain) == 0 || len(invocation) == 0:
		return mandate.AuthorizationRequired.Refuse("send the headers %s and %s, signed for the audience %s",
			binding.HeaderChain, binding.HeaderInvocation, q.route.operation.terms.Audience)
	case len(chain[0]) > mandate.MaxChainHeaderBytes:
		return mandate.HeaderTooLarge.Refuse("%s is longer than %d bytes", binding.HeaderChain, mandate.MaxChainHeaderBytes)
	case len(invocation[0]) > mandate.MaxInvocationBytes:
		return mandate.HeaderTooLarge.Refuse("%s is longer than %d bytes", binding.HeaderInvocation, mandate.MaxInvocationBytes)
	case len(chain) > 1 || len(invocation) > 1 || chain[0] == "":
		return mandate.MalformedAuthorization.Refuse("send %s and %s once each, and not empty", binding.HeaderChain, binding.HeaderInvocation)
	case !mandate.IsCompact(invocation[0]):
		return mandate.MalformedAuthorization.Refuse("%s must be a compact JWS", binding.HeaderInvocation)
	}
	q.attempt.ChainHeader, q.attempt.Invocation = chain[0], invocation[0]
	q.attempt.Authenticated, q.attempt.Receipt = header.Get("Authorization") != "", prefersReceipt(header)
	return nil
}

func (q *request) readCall(r *http.Request) (err error) {
	if err := q.readBody(r); err != nil {
		return err
	}
	operation := q.route.operation
	if q.attempt.Arguments, err = binding.ReadHTTP(r.Method, q.target, r.Header, q.body, operation.reader.Format()); err != nil {
		return err
	}
	q.contentType = q.attempt.Arguments.MediaType()
	q.reading, err = operation.Read(q.attempt)
	return err
}

// trustedLength is the most that is allocated on the word of a Content-Length.
const trustedLength = 16 << 10

func (q *request) readBody(r *http.Request) (err error) {
	switch {
	case r.ContentLength == 0:
	case r.ContentLength > binding.MaxBodyBytes:
		err = new(http.MaxBytesError)
	case r.ContentLength > 0 && r.ContentLength <= trustedLength:
		q.body = make([]byte, r.ContentLength)
		_, err = io.ReadFull(r.Body, q.body)
	default:
		q.body, err = io.ReadAll(http.MaxBytesReader(nil, r.Body, binding.MaxBodyBytes))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return mandate.BodyTooLarge.Refuse("the body is longer than %d bytes", binding.MaxBodyBytes)
	}
	if err != nil {
		return mandate.MalformedBody.Refuse("the body did not arrive whole")
	}
	return nil
}
