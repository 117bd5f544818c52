// Package browsertest drives headless Chromium from a test, as a user would: with
// the mouse and the keyboard, and waiting for what appears.
//
// This package is implementation and may change.
package browsertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// hangLimit is how long anything may take before it counts as hung.
const hangLimit = 2 * time.Minute

const pollInterval = 20 * time.Millisecond

// Tab is the one tab of a browser of its own, which can reach only loopback.
type Tab struct {
	t   testing.TB
	ctx context.Context

	mu       sync.Mutex
	requests []string
	faults   []string
}

// Open starts a browser that lasts until the test ends.
func Open(t testing.TB) *Tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testtools.Program(t, "chromium-headless-shell")), chromedp.StartTimeout(hangLimit), chromedp.DisableGPU,
		chromedp.Flag("in-process-gpu", true), chromedp.Flag("disable-software-rasterizer", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // without which it does not start as root
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
	browser, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	tab := &Tab{t: t}
	tab.ctx, stop = chromedp.NewContext(browser, chromedp.WithListener(tab.note))
	t.Cleanup(stop)
	tab.check(chromedp.Do(tab.ctx, chromedp.EmulateViewport(1024, 600))) // the first call owns the browser, so it has no deadline
	return tab
}

func (tab *Tab) note(event any) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		tab.requests = append(tab.requests, e.Request.URL)
	case *runtime.EventExceptionThrown:
		tab.faults = append(tab.faults, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *log.EventEntryAdded:
		if e.Entry.Source == "security" {
			tab.faults = append(tab.faults, e.Entry.Text)
		}
	}
}

// Requests returns the URL of every request so far.
func (tab *Tab) Requests() []string {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	return slices.Clone(tab.requests)
}

// Faults returns the uncaught exceptions so far, and what security policies have blocked.
func (tab *Tab) Faults() []string {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	return slices.Clone(tab.faults)
}

// Run returns the result of an action that must succeed.
func Run[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, hangLimit)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	tab.check(err)
	return result
}

// Eval returns the value of an expression, or of its promise. Each %s in it stands
// for an argument, as JSON. If the page is replaced meanwhile, the next one is asked.
func Eval[T any](tab *Tab, expression string, args ...any) T {
	tab.t.Helper()
	literals := make([]any, len(args))
	for i, arg := range args {
		literal, err := json.Marshal(arg)
		tab.check(err)
		literals[i] = literal
	}
	evaluate := chromedp.Evaluate[T](fmt.Sprintf(expression, literals...), chromedp.EvalAwaitPromise)
	return Run(tab, func(ctx context.Context, target *chromedp.Target) (T, error) {
		for ; ; time.Sleep(pollInterval) {
			if result, err := evaluate(ctx, target); !errors.As(err, new(*cdproto.Error)) {
				return result, err
			}
		}
	})
}

// Visit goes to a URL. If only its fragment is new, the page stays, as for a link.
func (tab *Tab) Visit(url string) {
	tab.t.Helper()
	page, _, hasFragment := strings.Cut(url, "#")
	if !hasFragment || !Eval[bool](tab, `location.href.split("#")[0] === %s && (location.href = %s, true)`, page, url) {
		Run(tab, chromedp.Navigate(url))
	}
}

// shown is the elements that fit a selector and are rendered.
const shown = `[...document.querySelectorAll(%s)].filter((e) => e.checkVisibility())`

// Texts returns the text of each element that fits a selector and is shown.
func (tab *Tab) Texts(selector string) []string {
	tab.t.Helper()
	return Eval[[]string](tab, shown+`.map((e) => e.textContent)`, selector)
}

// Await waits for a condition, and if it never holds fails with the page's text.
func (tab *Tab) Await(what string, holds func() bool) {
	tab.t.Helper()
	for began := time.Now(); !holds(); time.Sleep(pollInterval + time.Since(began)/4) {
		if time.Since(began) > hangLimit {
			tab.t.Fatalf("gave up waiting for %s; the faults are %q, and the page says:\n%.3000s",
				what, tab.Faults(), Eval[string](tab, `location + "\n" + document.body.innerText`))
		}
	}
}

// Sees waits until an element that fits the selector is shown with all the phrases in it.
func (tab *Tab) Sees(selector string, phrases ...string) {
	tab.t.Helper()
	tab.Await(fmt.Sprintf("%q in %s", phrases, selector), func() bool {
		return slices.ContainsFunc(tab.Texts(selector), func(text string) bool {
			return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(text, phrase) })
		})
	})
}

// aim returns the middle of an element. Should that move before the click, the click does nothing.
const aim = shown + `.filter((e) => e.textContent.includes(%s)).slice(0, 1).flatMap((e) => {
	removeEventListener("click", window.judge, true);
	addEventListener("click", window.judge = (click) => {
		window.missed = !e.contains(click.target);
		if (window.missed) click.preventDefault(), click.stopPropagation();
	}, {capture: true, once: true});
	window.missed = true;
	e.scrollIntoView({block: "nearest"});
	const box = e.getBoundingClientRect();
	return [box.x + box.width / 2, box.y + box.height / 2];
})`

// Click clicks the first element that fits the selector and has the phrase, once there is one.
func (tab *Tab) Click(selector, phrase string) {
	tab.t.Helper()
	tab.Await(fmt.Sprintf("%q in %s, to click it", phrase, selector), func() bool {
		at := Eval[[]float64](tab, aim, selector, phrase)
		if len(at) == 0 {
			return false
		}
		Run(tab, chromedp.MouseClickXY(at[0], at[1]))
		return Eval[bool](tab, `!window.missed`)
	})
}

// Type empties a field, once it is shown, and presses keys in it. A newline is Enter.
func (tab *Tab) Type(selector, keys string) {
	tab.t.Helper()
	tab.Sees(selector)
	Eval[bool](tab, shown+`.some((e) => (e.focus(), e.value = "", true))`, selector)
	Run(tab, chromedp.KeyEvent(keys))
}

func (tab *Tab) check(err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatal(err)
	}
}
