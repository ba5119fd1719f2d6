package sandbox

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"

	"al.essio.dev/pkg/shellescape"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/world"
)

type playPage struct {
	phone
	Cheats, Others []move
	Command        string
}

func (s *Sandbox) renderPlayground(w http.ResponseWriter, r *http.Request, status int, g *guest, problem string) {
	screen := phone{g.board(), "/play/" + r.PathValue("secret"), problem}
	s.render(w, status, "play.html", playPage{screen, cheats, otherMoves, callCommand(s.origin(r), g.visit.Account)})
}

func (s *Sandbox) getPlayground(w http.ResponseWriter, r *http.Request) error {
	g := s.guests.find(playing, r.PathValue("secret"))
	if g == nil {
		return errNoLink
	}
	s.renderPlayground(w, r, http.StatusOK, g, "")
	return nil
}

func (s *Sandbox) postMove(w http.ResponseWriter, r *http.Request) error {
	g := s.guests.find(playing, r.PathValue("secret"))
	if g == nil {
		return errNoLink
	}
	var err error
	if answer := answers[r.PathValue("move")]; answer != nil {
		err = answer(s, r.Context(), g)
	} else {
		err = g.play(r)
	}
	if err != nil {
		p := s.explain(err)
		s.renderPlayground(w, r, p.Status, g, p.Detail)
		return nil
	}
	http.Redirect(w, r, "/play/"+r.PathValue("secret"), http.StatusSeeOther)
	return nil
}

func (s *Sandbox) getKey(w http.ResponseWriter, r *http.Request) error {
	return s.download(w, r, func(v *world.Visit) ([]byte, error) {
		der, err := x509.MarshalPKCS8PrivateKey(v.Key)
		return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
	})
}

func (s *Sandbox) getChain(w http.ResponseWriter, r *http.Request) error {
	return s.download(w, r, func(v *world.Visit) ([]byte, error) {
		holder, err := v.Agent()
		if err != nil {
			return nil, err
		}
		return holder.Chain().JSON()
	})
}

func (s *Sandbox) getAccount(w http.ResponseWriter, r *http.Request) error {
	return s.download(w, r, func(v *world.Visit) ([]byte, error) { return []byte(v.Account + "\n"), nil })
}

func (s *Sandbox) download(w http.ResponseWriter, r *http.Request, file func(*world.Visit) ([]byte, error)) error {
	g := s.guests.find(playing, r.PathValue("secret"))
	if g == nil {
		return errNoLink
	}
	content, err := file(g.visit)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", "attachment")
	_, _ = w.Write(content)
	return nil
}

// callCommand leaves account unquoted, for the shell to expand.
func callCommand(origin, account string) string {
	return fmt.Sprintf(`procura call %s \
  --audience %s --key agent.pem --chain chain.json \
  --action %s --payee %s --amount 12.50 \
  --data '{"iban":"%s","amount_cents":1250,"reference":"From my terminal"}'`,
		shellescape.Quote(origin+bank.Accounts)+account+"/payments", world.Audience, world.Pay, bank.Lumen, bank.Payees.Find(bank.Lumen).IBAN)
}

// relay takes a call that was signed outside the sandbox to its visit's gateway.
func (s *Sandbox) relay(w http.ResponseWriter, r *http.Request) error {
	chain, err := mandate.ParseChainHeader(r.Header.Get(binding.HeaderChain))
	g := s.guests.find(signing, b64.Hash(chain.Root.Presentation))
	if err != nil || g == nil {
		return errNoChain
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return httpapi.Invalid("The body could not be read. It may have at most %d KiB.", maxBodyBytes>>10)
	}
	call, err := g.visit.Send(r.Context(), world.Signed{Method: r.Method, Target: r.URL.RequestURI(), Header: r.Header, Body: body})
	if err != nil {
		return err
	}
	maps.Copy(w.Header(), call.Header)
	w.WriteHeader(call.Status)
	_, _ = io.WriteString(w, call.Answer)
	return nil
}
