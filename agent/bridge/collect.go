package bridge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/fsync"
	"github.com/procura/procura/wallet/api"
)

// A mandateRequest is saved, so that an approval outlives the bridge that asked.
type mandateRequest struct {
	api.Ticket
	Platform string `json:"platform"`
}

// collectGrace is how long after a request's end a platform may be out of reach.
const collectGrace = 24 * time.Hour

func (b *Bridge) ask(ctx context.Context, wanted agent.Request) (*api.Ticket, error) {
	b.collecting.Lock()
	defer b.collecting.Unlock()
	sum, err := b.state.summary()
	if err != nil {
		return nil, err
	}
	if open := slices.DeleteFunc(sum.Requests, func(r mandateRequest) bool { return r.Expires <= time.Now().Unix() }); len(open) >= maxRequests {
		return nil, fmt.Errorf("%d requests are still waiting for the person; %s has their links", len(open), statusTool)
	}
	ticket, err := b.config.Platform.Request(ctx, wanted)
	if err != nil {
		return nil, err
	}
	return ticket, b.state.update(func(s *summary) error {
		s.Requests, s.LastAnswer = append(s.Requests, mandateRequest{*ticket, b.config.Platform.URL}), ""
		return nil
	})
}

// collect asks the platform what has become of the open requests.
func (b *Bridge) collect(ctx context.Context) error {
	b.collecting.Lock()
	defer b.collecting.Unlock()
	sum, err := b.state.summary()
	if err != nil {
		return err
	}
	for _, pending := range sum.Requests {
		err = errors.Join(err, b.collectOne(ctx, pending))
	}
	b.holder.current()
	return err
}

func (b *Bridge) collectOne(ctx context.Context, pending mandateRequest) error {
	result, err := &api.Result{State: api.Pending}, error(nil)
	// A ticket fetches a chain, so no other platform may see it.
	if pending.Platform == b.config.Platform.URL {
		result, err = b.config.Platform.Result(ctx, pending.ID)
	}
	problem, _ := errors.AsType[*api.Problem](err)
	var answer string
	var chain []byte
	switch {
	case err == nil && result.State == api.Refused:
		answer = "was refused by the person; do not ask again unless they say so"
	case err == nil && result.Chain != nil:
		answer = "was approved"
		if _, err = agent.New(b.holder.key, *result.Chain); err == nil {
			chain, err = result.Chain.JSON()
		}
		if err != nil {
			answer = "gave a chain that cannot be used: " + err.Error()
		}
	case err == nil && result.State != api.Pending, problem != nil && problem.Status == http.StatusNotFound, time.Since(time.Unix(pending.Expires, 0)) > collectGrace:
		answer = "ended without a mandate"
	default:
		return err
	}
	return b.state.update(func(s *summary) error {
		at := slices.IndexFunc(s.Requests, func(r mandateRequest) bool { return r.ID == pending.ID })
		if at < 0 {
			return nil // Another bridge was first.
		}
		s.Requests, s.LastAnswer = slices.Delete(s.Requests, at, at+1), answer
		if chain == nil {
			return nil
		}
		return fsync.Replace(b.state.path(chainFile), append(chain, '\n'))
	})
}
