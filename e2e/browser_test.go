package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/belay-run/belay/internal/testkit/tools"
)

// browser is a real Chromium on a hub's pages.
type browser struct {
	*served
	tab context.Context
}

// browse signs the owner in with the start-up link.
func (h *served) browse() browser {
	h.Helper()
	b := h.browser()
	b.do(chromedp.Navigate(h.Link))
	b.loaded()
	return b
}

// browser has not signed in. It reaches only the loopback, where it takes any certificate.
func (h *served) browser() browser {
	h.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		h.Skip("this needs chromium")
	}
	h.check(err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.WindowSize(1200, 800), chromedp.DisableGPU, chromedp.IgnoreCertErrors,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(2*time.Minute))
	limited, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	h.Cleanup(cancel)
	process, cancel := chromedp.NewExecAllocator(limited, options...)
	h.Cleanup(cancel)
	tab, cancel := chromedp.NewContext(process)
	h.Cleanup(cancel)
	return browser{h, tab}
}

// loaded waits for the page that the script fetches with its token.
func (b browser) loaded() {
	b.Helper()
	b.until(`document.querySelector("main h1")?.checkVisibility()`)
}

// evaluates returns the value of an expression of the page, or of its promise.
func (b browser) evaluates(expression string) string {
	b.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
	b.check(err)
	return value
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.check(chromedp.Do(b.tab, steps...))
}

func (b browser) open(path string) {
	b.Helper()
	b.do(chromedp.Navigate(b.URL + path))
	b.loaded()
	b.evaluates("window.confirm = () => true")
}

// until waits for an expression of the page to hold.
func (b browser) until(expression string) {
	b.Helper()
	for deadline := time.Now().Add(60 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		// It fails while a page is being replaced.
		holds, err := chromedp.Run(b.tab, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if holds {
			return
		} else if time.Now().After(deadline) {
			page, _ := chromedp.Run(b.tab, chromedp.Evaluate[string]("document.body.innerText"))
			b.Fatalf("%s never held (%v) on:\n%s", expression, err, page)
		}
	}
}

// sees waits for an element to show a text.
func (b browser) sees(selector, text string) {
	b.Helper()
	b.until(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

// press finds and clicks in one step, since a live page replaces its elements.
func (b browser) press(selector string) {
	b.Helper()
	b.until(fmt.Sprintf("document.readyState === 'complete' && (e => e?.checkVisibility() && !e.disabled && (e.click(), true))(document.querySelector(%q))", selector))
}

// button selects a button by the start of its name, as in "Skip (task 2)".
func button(name string) string { return fmt.Sprintf("[aria-label^=%q]", name) }

// lacks requires that an element does not show a text.
func (b browser) lacks(selector, text string) {
	b.Helper()
	if shown := b.evaluates(fmt.Sprintf("document.querySelector(%q).innerText", selector)); strings.Contains(shown, text) {
		b.Errorf("%s shows %q:\n%s", selector, text, shown)
	}
}

// sets gives a field of the dialog a value.
func (b browser) sets(name, value string) {
	b.Helper()
	b.until(fmt.Sprintf(`(field => field && (field.value = %q, true))(document.querySelector("dialog[open] form")?.elements[%q])`, value, name))
}

// confirms presses the dialog's main button, and waits for the dialog to close.
func (b browser) confirms() {
	b.Helper()
	b.press("dialog .primary")
	b.until(`!document.querySelector("dialog")`)
}

// freezes keeps the page as it is drawn now, as a slow network does. Its changes still reach the hub.
func (b browser) freezes() {
	b.Helper()
	b.evaluates(`(window.thawed = fetch, window.fetch = (url, how) => how.headers.Accept ? new Promise(() => {}) : thawed(url, how))`)
}

// centre is where the mouse finds an element.
func (b browser) centre(selector string) (x, y float64) {
	b.Helper()
	b.until(fmt.Sprintf("document.querySelector(%q)", selector))
	at := b.evaluates(fmt.Sprintf("(r => `${r.x + r.width / 2} ${r.y + r.height / 2}`)(document.querySelector(%q).getBoundingClientRect())", selector))
	_, err := fmt.Sscan(at, &x, &y)
	b.check(err)
	return x, y
}

// accessible requires that axe-core finds nothing.
func (b browser) accessible(name string) {
	b.Helper()
	if b.evaluates("'axe' in window") == "false" {
		source, err := os.ReadFile(filepath.Join(tools.Require(b, tools.Axe), "axe.min.js"))
		b.check(err)
		_, err = chromedp.Run(b.tab, chromedp.Evaluate[bool](string(source)+";true"))
		b.check(err)
	}
	const run = `axe.run({resultTypes: ["violations"]}).then(r => r.violations.map(v => v.id + ": " + v.nodes[0].html + v.nodes[0].failureSummary).join("\n"))`
	if found := b.evaluates(run); found != "" {
		b.Errorf("on the page %s, axe-core finds:\n%s", name, found)
	}
}

func (b browser) types(selector, keys string) {
	b.Helper()
	b.do(chromedp.SendKeys(selector, keys))
}

// looks requires a page to hold no element of an agent's, to fit a phone, and to be accessible in both schemes.
// With $SCREENSHOTS it leaves pictures there.
func (b browser) looks(name string) {
	b.Helper()
	b.until("!document.querySelector('.planted') && !window.planted")
	for _, screen := range []struct {
		width  int64
		scheme string
	}{{390, "light"}, {1200, "dark"}, {1200, "light"}} {
		_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		})
		b.check(err)
		b.do(chromedp.EmulateViewport(screen.width, 800))
		b.until("document.documentElement.scrollWidth <= innerWidth")
		if screen.width == 390 || screen.scheme == "dark" {
			b.accessible(name)
		}
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
			b.check(err)
			b.check(os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, screen.width, screen.scheme)), picture, 0o644))
		}
	}
}
