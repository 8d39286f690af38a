// Package chat serves OpenAI's chat-completions API, with an agent or a workflow as the model.
package chat

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/server/web"
	"github.com/agentos/agentos/journal"
)

type handler struct{ client api.Client }

// Mount adds its routes. A request's context says who makes it.
func Mount(mux *http.ServeMux, c api.Client) {
	h := handler{c}
	mux.HandleFunc("POST /v1/chat/completions", h.complete)
	mux.HandleFunc("GET /v1/models", h.models)
	mux.HandleFunc("GET /v1/models/{id...}", h.model)
}

// Serves reports whether a path is one whose errors are for [Fail].
func Serves(path string) bool {
	return strings.HasPrefix(path, "/v1/chat/") || strings.HasPrefix(path, "/v1/models")
}

type listing struct {
	ID          string `json:"id"`
	Object      string `json:"object"`
	Created     int64  `json:"created"`
	OwnedBy     string `json:"owned_by"`
	Description string `json:"description,omitzero"`
}

func listed(o agentos.Offer) listing {
	return listing{ID: o.Name, Object: "model", OwnedBy: "agentos", Description: o.Description}
}

func (h handler) models(w http.ResponseWriter, r *http.Request) {
	offers, err := api.Offers.Call(r.Context(), h.client, api.Nothing{})
	if err != nil {
		Fail(w, err)
		return
	}
	list := struct {
		Object string    `json:"object"`
		Data   []listing `json:"data"`
	}{Object: "list"}
	for _, o := range offers {
		list.Data = append(list.Data, listed(o))
	}
	web.JSON(w, http.StatusOK, list)
}

func (h handler) model(w http.ResponseWriter, r *http.Request) {
	if o, err := h.offer(r.Context(), r.PathValue("id")); err != nil {
		Fail(w, err)
	} else {
		web.JSON(w, http.StatusOK, listed(o))
	}
}

func (h handler) offer(ctx context.Context, name string) (agentos.Offer, error) {
	o, err := h.client.Offer(ctx, name)
	if errors.Is(err, journal.ErrNotFound) {
		err = &problem{
			Status: http.StatusNotFound, Type: invalidRequest, Code: "model_not_found",
			Message: fmt.Sprintf("there is no agent or workflow named %.100q: see /v1/models", name),
		}
	}
	return o, err
}

const invalidRequest = "invalid_request_error"

// A problem is an error as OpenAI spells it. Status is there for one that comes inside a stream.
type problem struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    string  `json:"code"`
	Status  int     `json:"status_code"`
	Run     string  `json:"run,omitzero"`
}

func (p *problem) Error() string { return p.Message }

type failure struct {
	Error *problem `json:"error"`
}

func problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	refusal, status := api.Classify(err)
	p := &problem{Message: refusal.Message, Type: invalidRequest, Code: refusal.Code, Status: status}
	switch {
	case status == http.StatusUnauthorized:
		p.Code = "invalid_api_key"
	case status == http.StatusTooManyRequests:
		p.Type = "rate_limit_error"
	case status >= http.StatusInternalServerError:
		p.Type = "server_error"
	}
	return p
}

// unanswered is the problem of a run that has given no answer. No SDK retries its status.
func unanswered(ctx context.Context, run, code, why string) *problem {
	return &problem{
		Status: http.StatusFailedDependency, Type: "run_error", Code: code, Run: run,
		Message: fmt.Sprintf("Run %s %s. See %s/runs/%s", run, strings.TrimSuffix(why, "."), web.Base(ctx), run),
	}
}

// Fail replies with an error in OpenAI's format.
func Fail(w http.ResponseWriter, err error) {
	p := problemOf(err)
	web.Advise(w, p.Status)
	web.JSON(w, p.Status, failure{p})
}
