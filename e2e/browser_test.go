package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// browser is a real Chromium on a hub's pages.
type browser struct {
	*served
	tab context.Context
}

// browse signs the owner in with the start-up link.
func (h *served) browse() browser {
	h.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		h.Skip("this needs chromium")
	}
	h.check(err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.WindowSize(1200, 800), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(2*time.Minute))
	limited, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	h.Cleanup(cancel)
	process, cancel := chromedp.NewExecAllocator(limited, options...)
	h.Cleanup(cancel)
	tab, cancel := chromedp.NewContext(process)
	h.Cleanup(cancel)
	b := browser{h, tab}
	b.do(chromedp.Navigate(h.Link))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.check(chromedp.Do(b.tab, steps...))
}

func (b browser) open(path string) {
	b.Helper()
	b.do(chromedp.Navigate(b.URL + path))
}

// until waits for an expression of the page to hold.
func (b browser) until(expression string) {
	b.Helper()
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(50 * time.Millisecond) {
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

func (b browser) types(selector, keys string) {
	b.Helper()
	b.do(chromedp.SendKeys(selector, keys))
}

// looks requires a page to hold no element of an agent's, and to fit a phone. With $SCREENSHOTS it leaves pictures there.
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
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
			b.check(err)
			b.check(os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, screen.width, screen.scheme)), picture, 0o644))
		}
	}
}
