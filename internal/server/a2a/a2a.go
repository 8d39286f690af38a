// Package a2a serves each agent and workflow over the JSON-RPC binding of A2A 1.0.
// A task is a run, a context is a thread's name, and a message's id is its run's key.
package a2a

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/server/web"
	"github.com/agentos/agentos/internal/version"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	outside "github.com/agentos/agentos/outside/a2a"
)

// A Service is the protocol for one runtime.
type Service struct {
	Client api.Client
	// PrivatePush reports whether notifications may go to addresses that are not public.
	PrivatePush func() bool
	Log         *slog.Logger

	mu      sync.Mutex
	tracked map[string]*errand // by run
}

// Mount adds its routes to a mux whose requests have been authenticated.
func (s *Service) Mount(mux *http.ServeMux) {
	mux.HandleFunc("GET /a2a/{name}/.well-known/agent-card.json", s.card)
	mux.HandleFunc("POST /a2a/{name}", s.call)
}

func (s *Service) card(w http.ResponseWriter, r *http.Request) {
	o, err := s.Client.Offer(r.Context(), r.PathValue("name"))
	if err != nil {
		web.Fail(w, err)
		return
	}
	description := cmp.Or(o.Description, o.Name+", served by AgentOS.")
	if len(o.Vars) > 0 {
		description += " A message's metadata.vars must give: " + strings.Join(o.Vars, ", ") + "."
	}
	card := a2a.AgentCard{
		Name: o.Name, Description: description, Version: version.Current(),
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(web.Base(r.Context())+"/a2a/"+url.PathEscape(o.Name), a2a.TransportProtocolJSONRPC)},
		Capabilities: a2a.AgentCapabilities{Streaming: true, PushNotifications: true, Extensions: []a2a.AgentExtension{
			{URI: outside.Idempotent, Description: "A message that is sent again under its id does nothing new."},
		}},
		DefaultInputModes:    []string{"text/plain", "application/json"},
		DefaultOutputModes:   []string{"text/plain", "application/json"},
		Skills:               []a2a.AgentSkill{{ID: o.Name, Name: o.Name, Description: description, Tags: []string{o.Name}}},
		SecuritySchemes:      a2a.NamedSecuritySchemes{"token": a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"}},
		SecurityRequirements: a2a.SecurityRequirementsOptions{{"token": nil}},
	}
	if !o.Workflow {
		card.DefaultInputModes = append(card.DefaultInputModes, "image/png", "image/jpeg", "image/gif", "image/webp", model.PDF)
	}
	web.JSON(w, http.StatusOK, card)
}

const (
	keepAlive = 15 * time.Second

	invalidRequest, versionNotSupported = -32600, -32009
)

func (s *Service) call(w http.ResponseWriter, r *http.Request) {
	body, err := web.Body(w, r, api.Start.Limit)
	switch version := r.Header.Get(a2a.SvcParamVersion); {
	case err != nil:
		refuse(w, nil, invalidRequest, err.Error())
	case version != "" && !strings.HasPrefix(version+".", "1."):
		refuse(w, body, versionNotSupported, fmt.Sprintf("this server speaks A2A %s, and not %.20s", a2a.Version, version))
	default:
		r.Body = io.NopCloser(bytes.NewReader(body))
		a2asrv.NewJSONRPCHandler(agent{s, r.PathValue("name")}, a2asrv.WithTransportKeepAlive(keepAlive)).ServeHTTP(web.Impatient{ResponseWriter: w}, r)
	}
}

// refuse answers a request that the SDK is not to see.
func refuse(w http.ResponseWriter, request []byte, code int, message string) {
	var reply struct {
		Version string         `json:"jsonrpc"`
		ID      jsontext.Value `json:"id"`
		Error   struct {
			Code    int    `json:"code"`
			Message string `json:"message"`
		} `json:"error"`
	}
	_ = json.Unmarshal(request, &reply) // for its id, which is otherwise null
	reply.Version, reply.Error.Code, reply.Error.Message = "2.0", code, message
	web.JSON(w, http.StatusOK, reply)
}

// An agent is the [a2asrv.RequestHandler] for one name.
type agent struct {
	*Service
	name string
}

func (agent) GetExtendedAgentCard(context.Context, *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "there is no extended card")
}

// translate gives an error of the runtime its code in the protocol.
func translate(err error) error {
	switch {
	case errors.Is(err, agentos.ErrForbidden):
		return a2a.NewError(a2a.ErrUnauthorized, err.Error())
	case errors.Is(err, journal.ErrNotFound):
		return a2a.NewError(a2a.ErrTaskNotFound, err.Error())
	case errors.Is(err, agentos.ErrInvalid):
		return a2a.NewError(a2a.ErrInvalidParams, err.Error())
	case errors.Is(err, agentos.ErrFull), errors.Is(err, agentos.ErrStopped):
		return a2a.NewError(a2a.ErrServerError, err.Error())
	}
	return err
}

func invalid(format string, args ...any) error {
	return a2a.NewError(a2a.ErrInvalidParams, fmt.Sprintf(format, args...))
}
