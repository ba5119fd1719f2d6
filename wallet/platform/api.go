package platform

import (
	"net/http"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/statuslist"
	"github.com/procura/procura/wallet/api"
)

func (p *Platform) postRequest(w http.ResponseWriter, r *http.Request) {
	request, err := httpapi.Read[agent.Request](r)
	if err == nil && request.TTLSeconds == 0 {
		err = mandate.Malformed.Refuse("ttl_seconds must say how long the mandate lasts")
	}
	var ticket *api.Ticket
	if err == nil {
		ticket, err = p.Request(r.Context(), request)
	}
	if err != nil {
		httpapi.WriteProblem(w, p.problem(r, err))
		return
	}
	w.Header().Set("Location", p.config.PublicURL+"/v1/mandate-requests/"+ticket.ID)
	httpapi.Write(w, http.StatusCreated, ticket)
}

func (p *Platform) getResult(w http.ResponseWriter, r *http.Request) {
	result, err := p.Result(r.Context(), r.PathValue("id"))
	p.reply(w, r, result, err)
}

func (p *Platform) postStatus(status statuslist.Status) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id := r.PathValue("id")
		p.reply(w, r, map[string]string{"id": id, "status": status.String()}, p.SetStatus(r.Context(), id, status))
	}
}

func (p *Platform) getReady(w http.ResponseWriter, r *http.Request) {
	_, err := p.config.Store.Get(r.Context(), 0, "platform/ready")
	if err != nil || p.auditReady() != nil {
		http.Error(w, "the store or the audit log is unavailable", http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write([]byte("ok\n"))
}
