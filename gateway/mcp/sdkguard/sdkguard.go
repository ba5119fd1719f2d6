// Package sdkguard puts the guard inside an MCP server that is written with
// modelcontextprotocol/go-sdk, on any transport. Call [Protect] once, before the
// server runs. A handler learns who is behind a call from [gateway.Call].
package sdkguard

import (
	"context"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"reflect"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/mcp"
)

// Protect has server apply rules as the proxy would. Receiving middleware that
// is added later runs before the guard, and sees the chain.
//
// A guarded handler's context ends after 30 seconds, and not when the client
// cancels. A fault in rules is a [*binding.SettingError].
func Protect(server *sdk.Server, guard *gateway.Guard, rules mcp.Rules) error {
	gate, err := mcp.NewGate(guard, rules, "MCP", 0)
	if err != nil {
		return err
	}
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			if isNotification(method) {
				return next(ctx, method, request)
			}
			return (&exchange{next: next, method: method, request: request}).serve(ctx, gate)
		}
	})
	server.AddSendingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			if mcp.Sealed(ctx) && method != "ping" && !isNotification(method) {
				return nil, errors.New("a tool that moves money cannot ask the client for input, which would not be signed")
			}
			return next(ctx, method, request)
		}
	})
	return nil
}

func isNotification(method string) bool { return strings.HasPrefix(method, "notifications/") }

// sdkJSON writes the SDK's types as the SDK does. Its maps are sorted, so that a
// chain always has the same bytes, and the verifier finds it in its cache.
var sdkJSON = jsonv1.DefaultOptionsV1()

type message struct {
	Version string         `json:"jsonrpc"`
	ID      int            `json:"id"`
	Method  string         `json:"method,omitzero"`
	Params  jsontext.Value `json:"params,omitzero"`
	Result  jsontext.Value `json:"result,omitzero"`
	Error   *jsonrpc.Error `json:"error,omitzero"`
}

// An exchange takes one request from the SDK's types to JSON-RPC and back.
type exchange struct {
	next    sdk.MethodHandler
	method  string
	request sdk.Request

	// What went into the gate, to tell whether it changed anything.
	asked, answered []byte
	// What the handler returned.
	result sdk.Result
	err    error
}

func (x *exchange) serve(ctx context.Context, gate *mcp.Gate) (sdk.Result, error) {
	params, err := json.Marshal(x.request.GetParams(), sdkJSON)
	if err == nil {
		x.asked, err = json.Marshal(message{Version: "2.0", Method: x.method, Params: params}, sdkJSON)
	}
	if err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "the params are not valid JSON"}
	}
	extra := x.request.GetExtra()
	authenticated := extra != nil && (extra.TokenInfo != nil || extra.Header.Get("Authorization") != "")
	answer := gate.Serve(ctx, x.asked, authenticated, x.run)
	if string(answer) == string(x.answered) {
		return x.result, x.err
	}

	var m message
	if err := json.Unmarshal(answer, &m, sdkJSON); err != nil {
		return nil, err
	}
	if m.Error != nil {
		return nil, m.Error
	}
	if x.method == "tools/call" {
		return x.toolResult(m.Result)
	}
	// A new value, since the handler's shares its parts with the server.
	result := reflect.New(reflect.TypeOf(x.result).Elem()).Interface().(sdk.Result)
	return result, json.Unmarshal(m.Result, result, sdkJSON)
}

// toolResult keeps the digits of large numbers, which the SDK would read as doubles.
func (x *exchange) toolResult(raw jsontext.Value) (sdk.Result, error) {
	var exact struct {
		StructuredContent jsonv1.RawMessage `json:"structuredContent"`
	}
	result := new(sdk.CallToolResult)
	if err := errors.Join(json.Unmarshal(raw, result, sdkJSON), json.Unmarshal(raw, &exact, sdkJSON)); err != nil {
		return nil, err
	}
	if exact.StructuredContent != nil {
		result.StructuredContent = exact.StructuredContent
	}
	return result, nil
}

func (x *exchange) run(ctx context.Context, request []byte) []byte {
	if x.err = x.replaceParams(request); x.err == nil {
		x.result, x.err = x.next(ctx, x.method, x.request)
	}
	answer := message{Version: "2.0"}
	if x.err == nil {
		answer.Result, x.err = json.Marshal(x.result, sdkJSON)
	}
	if x.err != nil {
		answer.Result, answer.Error = nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: x.err.Error()}
		if stated, ok := errors.AsType[*jsonrpc.Error](x.err); ok {
			answer.Error.Code, answer.Error.Data = stated.Code, stated.Data
		}
	}
	x.answered, _ = json.Marshal(answer, sdkJSON)
	return x.answered
}

// replaceParams leaves the handler only what the gate let through.
func (x *exchange) replaceParams(request []byte) error {
	if string(request) == string(x.asked) {
		return nil
	}
	var m message
	if err := json.Unmarshal(request, &m, sdkJSON); err != nil {
		return err
	}
	params := x.request.GetParams()
	reflect.ValueOf(params).Elem().SetZero()
	return json.Unmarshal(m.Params, params, sdkJSON)
}
