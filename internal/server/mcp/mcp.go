// Package mcp offers each agent and workflow as a tool of the Model Context Protocol,
// over streamable HTTP or on a pair of streams.
package mcp

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/version"
)

// maxMessage leaves room for the longest input and its escapes.
const maxMessage = 2 * agentos.MaxInput

// A server keeps nothing about a client, so one outlasts its restart.
type server struct {
	client api.Client
	sdk    *sdk.Server

	mu     sync.Mutex
	offers []agentos.Offer // those that are tools now
}

func newServer(c api.Client) *server {
	s := &server{client: c, sdk: sdk.NewServer(&sdk.Implementation{Name: "agentos", Version: version.Current()}, &sdk.ServerOptions{
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{ListChanged: true}},
	})}
	s.addControls()
	s.sdk.AddReceivingMiddleware(s.current)
	return s
}

// current has each request see the config as it is now.
func (s *server) current(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, r sdk.Request) (sdk.Result, error) {
		ctx, end := context.WithCancelCause(ctx)
		defer end(nil)
		if life, ok := ctx.Value(lifeKey{}).(context.Context); ok {
			defer context.AfterFunc(life, func() { end(context.Cause(life)) })()
		}
		switch method {
		case "tools/list", "tools/call":
			if err := s.refresh(context.WithoutCancel(ctx)); err != nil {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
			}
		case "subscriptions/listen":
			go s.watch(ctx)
		case "prompts/list", "resources/list", "resources/templates/list": // the SDK would answer, though they are not declared
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this server offers only tools"}
		}
		return next(ctx, method, r)
	}
}

type lifeKey struct{}

// withLife returns a context whose requests end when it calls end. The SDK passes on
// values, but not cancellation. The cause [context.Canceled] says that the client cancels.
func withLife(ctx context.Context) (_ context.Context, end context.CancelCauseFunc) {
	life, end := context.WithCancelCause(context.Background())
	return context.WithValue(ctx, lifeKey{}, life), end
}

// refresh makes the tools match the config. The SDK tells the clients that listen.
func (s *server) refresh(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	offers, err := api.Offers.Call(ctx, s.client, api.Nothing{})
	offers = slices.DeleteFunc(offers, func(o agentos.Offer) bool { return o.Name == waitTool || o.Name == answerTool || o.Name == cancelTool })
	if err != nil || reflect.DeepEqual(offers, s.offers) {
		return err
	}
	for _, old := range s.offers {
		if !slices.ContainsFunc(offers, func(o agentos.Offer) bool { return o.Name == old.Name }) {
			s.sdk.RemoveTools(old.Name)
		}
	}
	for _, o := range offers {
		s.addOffer(o)
	}
	s.offers = offers
	return nil
}

// watch refreshes each second until ctx ends.
func (s *server) watch(ctx context.Context) {
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			_ = s.refresh(ctx) // the next request reports it
		}
	}
}

// decode reads one message, or else returns the reply that refuses it.
func decode(data []byte) (_ jsonrpc.Message, refusal []byte) {
	message, err := jsonrpc.DecodeMessage(data)
	switch {
	case !jsontext.Value(data).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)):
		return nil, []byte(`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"the message is not valid JSON"}}` + "\n")
	case err != nil:
		return nil, []byte(`{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"this is not one message of JSON-RPC 2.0"}}` + "\n")
	}
	return message, nil
}
