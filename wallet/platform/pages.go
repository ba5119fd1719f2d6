package platform

import (
	"crypto/subtle"
	"embed"
	"html/template"
	"net/http"

	qr "github.com/piglig/go-qr"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/statuslist"
	"github.com/procura/procura/wallet"
	"github.com/procura/procura/wallet/api"
)

// Android hands a link to the EUDI reference wallet only if it has a host.
const referenceWalletURL = "eudi-openid4vp://authorize"

//go:embed web
var web embed.FS

var pages = template.Must(template.ParseFS(web, "web/*.html"))

func asset(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, web, name) }
}

type view struct {
	Title  string
	Prefix string
	// Path is the page's own, and State what its /state would answer.
	Path, State string
	MandateID   string
	Terms       []mandate.Term
	// The links are trusted because the operator chose their scheme.
	Link, ReferenceLink template.URL
	Message             string
}

func (p *Platform) render(w http.ResponseWriter, status int, page string, v view) {
	v.Prefix = p.prefix
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = pages.ExecuteTemplate(w, page, v)
}

func (p *Platform) renderError(w http.ResponseWriter, r *http.Request, err error) {
	status := p.problem(r, err).Status
	v := view{Title: "That did not work", Message: "The service is having trouble. Go back, and try again in a moment."}
	if status == http.StatusNotFound {
		v = view{Title: "Nothing here", Message: "This link is incomplete, or what it showed ended some time ago."}
	}
	p.render(w, status, "error.html", v)
}

// page serves a view as HTML, and state serves what its script polls for.
func (p *Platform) page(name string, load func(*http.Request) (view, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if v, err := load(r); err != nil {
			p.renderError(w, r, err)
		} else {
			p.render(w, http.StatusOK, name, v)
		}
	}
}

func (p *Platform) state(load func(*http.Request) (view, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v, err := load(r)
		p.reply(w, r, map[string]string{"state": v.State}, err)
	}
}

// requestView shows nothing that the agent does not already know.
func (p *Platform) requestView(request *http.Request) (view, error) {
	invited := invitationIn(request)
	r, err := p.load(request.Context(), invited.requestID().mandateID())
	if err != nil {
		return view{}, err
	}
	v := view{
		Title: "An agent asks for a mandate", Path: p.prefix + "/requests/" + string(invited),
		State: string(r.stateAt(p.config.Now())), MandateID: r.Mandate.ID, Terms: r.Mandate.Terms(),
		Link: template.URL(p.link(p.config.WalletURL, r, invited)),
	}
	if p.config.WalletURL == wallet.DefaultWalletURL {
		v.ReferenceLink = template.URL(p.link(referenceWalletURL, r, invited))
	}
	return v, nil
}

func (p *Platform) getQRCode(w http.ResponseWriter, r *http.Request) {
	v, err := p.requestView(r)
	var code *qr.QrCode
	if err == nil {
		code, err = qr.EncodeText(string(v.Link), qr.Medium)
	}
	if err != nil {
		httpapi.WriteProblem(w, p.problem(r, err))
		return
	}
	const pixelsPerModule, quietZone = 8, 4
	w.Header().Set("Content-Type", "image/png")
	_ = code.WriteAsPNG(qr.NewQrCodeImgConfig(pixelsPerModule, quietZone), w)
}

func privatePath(mandateID, secret string) string { return "/mandates/" + mandateID + "/" + secret }

// private returns the mandate behind a private link. A wrong secret looks like
// no mandate at all.
func (p *Platform) private(request *http.Request) (r *record, path string, err error) {
	secret := request.PathValue("secret")
	if r, err = p.load(request.Context(), request.PathValue("id")); err != nil {
		return nil, "", err
	}
	if r.State != api.Approved || subtle.ConstantTimeCompare([]byte(b64.Hash(secret)), []byte(r.SecretHash)) != 1 {
		return nil, "", ErrUnknown
	}
	return r, p.prefix + privatePath(r.Mandate.ID, secret), nil
}

func (p *Platform) mandateView(request *http.Request) (view, error) {
	r, path, err := p.private(request)
	if err != nil {
		return view{}, err
	}
	status, err := p.lists.Status(request.Context(), r.entry())
	if err != nil {
		return view{}, err
	}
	v := view{Title: "Your mandate", Path: path, State: status.String(), MandateID: r.Mandate.ID, Terms: r.Mandate.Terms()}
	if status != statuslist.Revoked && p.config.Now().Unix() >= r.Mandate.Expires {
		v.State = "ended"
	}
	return v, nil
}

func (p *Platform) postRevocation(w http.ResponseWriter, request *http.Request) {
	r, path, err := p.private(request)
	if err == nil {
		err = p.setStatus(request.Context(), r, statuslist.Revoked, "person")
	}
	if err != nil {
		p.renderError(w, request, err)
		return
	}
	http.Redirect(w, request, path, http.StatusSeeOther)
}
