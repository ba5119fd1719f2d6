package sandbox

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/sandbox/bank"
)

var screenshots = flag.String("screenshots", "", "a `folder` in which to save the pages")

func launch(t *testing.T) context.Context {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal("chromium is missing; scripts/test installs it")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.StartTimeout(2*time.Minute))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	must.Get(0, chromedp.Do(ctx))
	return ctx
}

type tab struct {
	t   *testing.T
	ctx context.Context
}

// newTab opens a page that notes its script errors and any breach of its policy.
func newTab(t *testing.T, browser context.Context, url string) tab {
	ctx, cancel := chromedp.NewContext(browser)
	t.Cleanup(cancel)
	b := tab{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 800))
	must.Get(chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: `window.faults = [];
		for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) addEventListener(kind, () => faults.push(kind))`}))
	b.do(chromedp.Navigate(url))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// until outlasts a navigation, during which an expression fails.
func (b tab) until(expression string) {
	b.t.Helper()
	eventually(b.t, expression, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression))
		return holds
	})
}

func (b tab) shows(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.readyState == 'complete' && document.querySelector(%q).innerText.includes(%q)", selector, text))
}

// press reaches a control with the Tab key alone, and presses Enter.
func (b tab) press(selector string) {
	b.t.Helper()
	b.until("typeof busy == 'boolean' && !busy")
	for range 80 {
		if must.Get(chromedp.Run(b.ctx, chromedp.Evaluate[bool](fmt.Sprintf("document.activeElement.matches(%q)", selector)))) {
			b.do(chromedp.KeyEvent(kb.Enter))
			return
		}
		b.do(chromedp.KeyEvent(kb.Tab))
	}
	b.t.Fatalf("the keyboard does not reach %s", selector)
}

// inspect checks the page on a desktop by day, and on a phone by night.
func (b tab) inspect(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		width  int64
		scheme string
	}{{390, "dark"}, {1280, "light"}} {
		b.do(chromedp.EmulateViewport(screen.width, 800))
		must.Get(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		}))
		if *screenshots != "" {
			file := filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, screen.width))
			must.Get(0, os.WriteFile(file, must.Get(chromedp.Run(b.ctx, chromedp.FullScreenshot(100))), 0o644))
		}
		b.until(fmt.Sprintf("document.documentElement.scrollWidth <= %d", screen.width))
		b.until(fmt.Sprintf(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128 == %t`, screen.scheme == "dark"))
	}
	b.until("faults.length == 0 && !document.querySelector('main img')")
}

func TestInBrowser(t *testing.T) {
	browser := launch(t)

	t.Run("assistant", func(t *testing.T) {
		const markup = `<img src=x onerror="faults.push(1)">`
		s := newSite(t, Options{})
		a := s.connect()
		asked := a.request("Bills " + markup)
		watch, wallet := newTab(t, browser, asked.WatchLink), newTab(t, browser, asked.WalletLink)
		watch.shows("#state", "Waiting for approval")
		watch.until("window.neverReloaded = true")
		wallet.shows("#phone", "Bills "+markup)
		wallet.inspect("wallet")
		wallet.press("#approve")
		watch.shows("#state", "Approved")
		watch.shows("#signed", "Bills "+markup)

		a.call("transfer", transfer(bank.Lumen, 84_30).with("reference", markup+"\r\n\r\ndata: x"), false, "")
		watch.shows("#chain", "215.70 left")
		watch.shows("#timeline > :first-child", markup)
		watch.press("summary")
		watch.shows("details[open]", `"chain_hash"`)
		watch.shows("details[open] .audit", `"event": "admission"`)
		a.call("transfer", transfer(bank.Swindler, 41_20), true, "")
		watch.shows("#timeline > :first-child", "COUNTERPARTY_NOT_PERMITTED")
		watch.shows("#timeline > :first-child .stopped", "Payee")

		wallet.shows("#phone", "Approved")
		wallet.press("#revoke")
		watch.shows("#state", "Revoked")
		a.call("transfer", transfer(bank.AcquaViva, 41_20), true, "REVOKED")
		watch.shows("#timeline > :first-child .stopped", "Still in force")
		watch.until("window.neverReloaded && document.activeElement.matches('[open] summary')")
		watch.inspect("watch")
	})

	t.Run("playground", func(t *testing.T) {
		s := newSite(t, Options{})
		b := newTab(t, browser, s.server.URL)
		b.inspect("home")
		b.press("#ask")
		b.shows("#phone", "Approve this mandate?")
		b.until("window.neverReloaded = true")
		b.press("#approve")
		b.shows("#phone", "Approved")
		b.press("#pay")
		b.shows("#balance", "2415.70")
		b.press("#delegate")
		b.shows("#chain .delegated", "84.30 spent")
		b.press("#stall")
		b.shows("#chain", "84.30 held")
		b.do(chromedp.Focus("#pay"))
		b.press("#obey")
		b.shows("#timeline > :first-child", "COUNTERPARTY_NOT_PERMITTED")
		b.inspect("playground")

		b.until("!!(document.querySelector('[name=amount]').value = 'ten')")
		b.press("#reconcile")
		b.shows("#problem", "The amount must be")
		b.do(chromedp.Click("#revoke"))
		b.shows("#state", "Revoked")
		b.until("window.neverReloaded")

		b.do(chromedp.Navigate(s.server.URL))
		b.press(".hero section button")
		b.shows("#timeline > :last-child", "Every decision was as expected")
		b.inspect("scenario")
	})
}
