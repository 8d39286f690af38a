package a2a

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"golang.org/x/net/http/httpguts"

	"github.com/agentos/agentos/tool/fetch"

	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/weburl"
)

// A task has at most maxSubscribers push configs, each of at most maxConfig bytes.
const maxSubscribers, maxConfig = 8, 8 << 10

// checkPush refuses what could never be delivered. What a name stands for is checked as each notification is sent.
func (s *Service) checkPush(ctx context.Context, c *a2a.PushConfig) error {
	if err := api.Operate.Check(ctx, "ask for notifications"); err != nil {
		return translate(err)
	}
	u := weburl.Parse(c.URL)
	if u == nil {
		return invalid("a push config's url must start with https:// or http://")
	}
	if headers := c.Token + authorization(*c); len(c.ID+c.URL+headers) > maxConfig || !httpguts.ValidHeaderFieldValue(headers) {
		return invalid("a push config is at most %d KiB, and its token and credentials must be fit for a header", maxConfig>>10)
	}
	if ip, err := netip.ParseAddr(u.Hostname()); !s.PrivatePush() && (err == nil && !fetch.Public(ip) || strings.EqualFold(u.Hostname(), "localhost")) {
		return invalid("%s is %v", u.Hostname(), errPrivate)
	}
	return nil
}

// subscribe stores a config, in place of any with its id. One without an id is named after its address.
func (s *Service) subscribe(ctx context.Context, run string, c *a2a.PushConfig) error {
	c.TaskID, c.Tenant, c.ID = a2a.TaskID(run), "", cmp.Or(c.ID, digest(c.URL))
	defer s.track(run)
	return s.amend(ctx, run, func(d *dossier) error {
		if d.Subscribers = append(slices.DeleteFunc(d.Subscribers, named(c.ID)), subscriber{Config: *c}); len(d.Subscribers) > maxSubscribers {
			return invalid("a task has at most %d push configs: delete one", maxSubscribers)
		}
		return nil
	})
}

func named(id string) func(subscriber) bool {
	return func(s subscriber) bool { return s.Config.ID == id }
}

// shown returns a config without its credentials.
func shown(c a2a.PushConfig) *a2a.PushConfig {
	if c.Auth != nil {
		c.Auth = &a2a.PushAuthInfo{Scheme: c.Auth.Scheme}
	}
	return &c
}

func (a agent) CreateTaskPushConfig(ctx context.Context, c *a2a.PushConfig) (*a2a.PushConfig, error) {
	run, err := a.find(ctx, c.TaskID, api.Operate)
	if err = cmp.Or(err, a.checkPush(ctx, c)); err == nil {
		err = a.subscribe(ctx, run.ID, c)
	}
	return shown(*c), err
}

func (a agent) ListTaskPushConfigs(ctx context.Context, in *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	run, err := a.find(ctx, in.TaskID, api.Operate)
	if err != nil {
		return nil, err
	}
	d, _, err := a.dossier(ctx, run.ID)
	out := &a2a.ListTaskPushConfigResponse{Configs: []*a2a.PushConfig{}}
	for _, s := range d.Subscribers {
		out.Configs = append(out.Configs, shown(s.Config))
	}
	return out, err
}

func (a agent) GetTaskPushConfig(ctx context.Context, in *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	all, err := a.ListTaskPushConfigs(ctx, &a2a.ListTaskPushConfigRequest{TaskID: in.TaskID})
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(all.Configs, func(c *a2a.PushConfig) bool { return c.ID == in.ID }); i >= 0 {
		return all.Configs[i], nil
	}
	return nil, a2a.NewError(a2a.ErrTaskNotFound, "the task has no push config with this id")
}

func (a agent) DeleteTaskPushConfig(ctx context.Context, in *a2a.DeleteTaskPushConfigRequest) error {
	run, err := a.find(ctx, in.TaskID, api.Operate)
	if err != nil {
		return err
	}
	return a.amend(ctx, run.ID, func(d *dossier) error {
		d.Subscribers = slices.DeleteFunc(d.Subscribers, named(in.ID))
		return nil
	})
}
