// Package httpapi is the common ground of Procura's own JSON APIs and their
// clients: bearer tokens, strict bodies and RFC 9457 problems.
package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// MaxBodyBytes bounds a request's body.
const MaxBodyBytes = 512 << 10

// A Problem is an answer other than success, as an error.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

func (p *Problem) Error() string { return p.Detail }

// Problemf returns a problem with a formatted detail.
func Problemf(status int, code, format string, args ...any) *Problem {
	return &Problem{http.StatusText(status), status, code, fmt.Sprintf(format, args...)}
}

// Invalid returns the problem of a request that must be changed.
func Invalid(format string, args ...any) *Problem {
	return Problemf(http.StatusBadRequest, "invalid_request", format, args...)
}

// Write answers with value as JSON.
func Write[T any](w http.ResponseWriter, status int, value T) {
	write(w, status, "application/json", value)
}

// WriteProblem answers with a problem.
func WriteProblem(w http.ResponseWriter, problem *Problem) {
	write(w, problem.Status, "application/problem+json", problem)
}

func write[T any](w http.ResponseWriter, status int, contentType string, value T) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.MarshalEncode(jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true)), value)
}

// Read decodes a request's body. An unknown member is a [*Problem], since a
// misspelt one would otherwise be ignored.
func Read[T any](r *http.Request) (body T, err error) {
	err = json.UnmarshalRead(http.MaxBytesReader(nil, r.Body, MaxBodyBytes), &body, json.RejectUnknownMembers(true))
	semantic, isSemantic := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil:
		return body, nil
	case errors.As(err, new(*http.MaxBytesError)):
		return body, Problemf(http.StatusRequestEntityTooLarge, "body_too_large", "the body is longer than %d bytes", MaxBodyBytes)
	case errors.Is(err, json.ErrUnknownName):
		return body, Invalid("the body has the unknown member %.80q", semantic.JSONPointer)
	case errors.Is(err, jsontext.ErrDuplicateName):
		return body, Invalid("the body repeats a member")
	case isSemantic && semantic.JSONPointer != "":
		return body, Invalid("%.80q in the body has the wrong type", semantic.JSONPointer)
	}
	return body, Invalid("the body must be one JSON object")
}

// RequireToken answers 401 to a request without the bearer token. An empty
// token lets nobody in.
func RequireToken(token string, next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(strings.TrimSpace(given)))
		if token == "" || !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			WriteProblem(w, Problemf(http.StatusUnauthorized, "unauthorized", "the bearer token is missing or wrong"))
			return
		}
		next.ServeHTTP(w, r)
	})
}
