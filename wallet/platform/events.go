package platform

import (
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/statuslist"
	"github.com/procura/procura/verifier"
)

// An approvalEvent has the names by which a gateway's log knows the same
// mandate, agent and person.
type approvalEvent struct {
	MandateID   string         `json:"mandate_id"`
	MandateHash string         `json:"mandate_hash"`
	Agent       string         `json:"agent_jkt"`
	PrincipalID string         `json:"principal_id"`
	Issuer      string         `json:"pid_issuer"`
	Entry       statuslist.Ref `json:"status_list"`
	ApprovedAt  int64          `json:"approved_at"`
}

type refusalEvent struct {
	MandateID string `json:"mandate_id"`
	Reason    string `json:"reason"`
}

type changeEvent struct {
	MandateID string         `json:"mandate_id"`
	Status    string         `json:"status"`
	By        string         `json:"by"`
	Entry     statuslist.Ref `json:"status_list"`
}

func (approvalEvent) EventName() string { return "mandate.approved" }
func (refusalEvent) EventName() string  { return "mandate.refused" }
func (changeEvent) EventName() string   { return "mandate.status" }

func newApprovalEvent(r *record, grant *verifier.Grant, now time.Time) *approvalEvent {
	return &approvalEvent{
		MandateID: r.Mandate.ID, MandateHash: grant.Root().Hash, Agent: grant.Root().AgentThumbprint,
		PrincipalID: grant.Principal().ID, Issuer: grant.Principal().Issuer, Entry: r.entry(), ApprovedAt: now.Unix(),
	}
}

// auditApproval marks r, for the caller to save.
func (p *Platform) auditApproval(r *record) error {
	if r.Audited {
		return nil
	}
	err := p.commit(r.Approval)
	r.Audited = err == nil
	return err
}

func (p *Platform) commit(event audit.Event) error {
	if p.config.Audit == nil {
		return nil
	}
	_, err := p.config.Audit.Commit(event)
	return err
}

func (p *Platform) auditReady() error {
	if p.config.Audit == nil {
		return nil
	}
	return p.config.Audit.Err()
}
