package openai

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/openai/openai-go/v3/option"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// A receiver puts a reply together from its events.
type receiver interface {
	receive(wire.Event) (last bool, err error)
	// check says why a stream that ended without an error is still not a reply.
	check() error
}

// call posts body. It fails with a [*model.Error] or the context's error.
func (e *endpoint) call(ctx context.Context, body *wire.Body, r receiver) error {
	status, err := body.Send(ctx, func(ctx context.Context) (*http.Response, error) { return e.post(ctx, body) }, r.receive)
	if err == nil {
		err = r.check()
	}
	if err != nil {
		return e.failure(ctx, status, err)
	}
	return nil
}

// post spares a step the SDK's work on a request, where it can: that is a tenth of all that the step costs.
func (e *endpoint) post(ctx context.Context, body *wire.Body) (res *http.Response, err error) {
	if e.template == nil {
		var routing any
		if e.routing != nil {
			routing = e.routing
		}
		err = e.client.Post(ctx, e.path, routing, &res, option.WithMiddleware(dropTelemetry, passHop, body.Attach))
		return res, err
	}
	template, err := e.template()
	if err != nil {
		return nil, err
	}
	req := template.WithContext(ctx)
	req.Header = req.Header.Clone()
	return passHop(req, func(req *http.Request) (*http.Response, error) { return body.Attach(req, wire.SameOrigin.Do) })
}

// prepare returns the request that the SDK makes, with no body.
func (e *endpoint) prepare() (*http.Request, error) {
	err := e.client.Post(context.Background(), e.path, nil, nil, option.WithMiddleware(dropTelemetry), option.WithHTTPClient(&http.Client{Transport: wire.Unsent{}}))
	if unsent, ok := errors.AsType[wire.Unsent](err); ok {
		return unsent.Request, nil
	}
	return nil, err
}

// dropTelemetry removes the seven headers in which the SDK describes this
// machine. No server needs them, and each is checked, sorted and sent every step.
func dropTelemetry(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	for name := range req.Header {
		if strings.HasPrefix(name, "X-Stainless-") {
			delete(req.Header, name)
		}
	}
	return next(req)
}

// passHop says how deep a task's call is, since the model may be another server's agent.
func passHop(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	if hop := model.HopOf(req.Context()); hop != (model.Hop{}) {
		req.Header.Set(model.HopHeader, hop.Encode(time.Now()))
	}
	return next(req)
}
