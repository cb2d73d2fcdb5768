package ui_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const pageEnv = `
name: "shop"
nodes: {
	network: {kind: "terraform", source: ".", vars: cidr: "10.0.0.0/16"}
	db: {kind: "terraform", source: ".", vars: subnet: network.outputs.subnet}
	app: {kind: "terraform", source: ".", vars: url: db.outputs.address}
	smoke: {kind: "terraform", source: ".", dependsOn: ["app"]}
	"<img src=x onerror=hacked=1>": {kind: "terraform", source: ".", vars: x: "</script><script>hacked=1</script>"}
}`

// A tab is a page in headless Chromium, driven by real mouse and key events.
type tab struct {
	t   *testing.T
	ctx context.Context // For chromedp the context is the tab.
}

func openTab(t *testing.T, path string) tab {
	t.Helper()
	browser := program(t, "chromium", "chromium-browser", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browser),
		chromedp.WindowSize(1400, 900), chromedp.WSURLReadTimeout(2*time.Minute), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	page := tab{t, ctx}
	page.do(chromedp.Navigate("file://" + path))
	return page
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

func evaluate[T any](p tab, format string, args ...any) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	if err != nil {
		p.t.Fatal(err)
	}
	return value
}

// expect compares the text of all that a selector matches.
func (p tab) expect(selector, want string) {
	p.t.Helper()
	if got := evaluate[string](p, `[...document.querySelectorAll(%q)].map(e => e.textContent).join("|")`, selector); got != want {
		p.t.Errorf("%s: got %q, want %q", selector, got, want)
	}
}

type rectangle struct{ X, Y, Width, Height float64 }

// card returns a node's centre and size on the screen.
func (p tab) card(name string) rectangle {
	p.t.Helper()
	r := evaluate[rectangle](p, `[...document.querySelectorAll(".node")].find(e => e.firstChild.textContent === %q).getBoundingClientRect().toJSON()`, name)
	return rectangle{r.X + r.Width/2, r.Y + r.Height/2, r.Width, r.Height}
}

func (p tab) click(name string) {
	p.t.Helper()
	at := p.card(name)
	p.do(chromedp.MouseClickXY(at.X, at.Y))
}

func (p tab) press(selector string) {
	p.t.Helper()
	r := evaluate[rectangle](p, `document.querySelector(%q).getBoundingClientRect().toJSON()`, selector)
	p.do(chromedp.MouseClickXY(r.X+r.Width/2, r.Y+r.Height/2))
}

func near(a, b float64) bool { return a-b < 2 && b-a < 2 }

func TestThePageInABrowser(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "env.cue"), pageEnv)
	orchestrate(t, dir, "graph", "-o", "graph.html")
	page := openTab(t, filepath.Join(dir, "graph.html"))
	page.expect("#count", "5 nodes, 3 edges")

	t.Log("a click shows inputs, outputs and what a change would reach")
	page.click("network")
	page.expect(".node.selected > title", "network")
	page.expect(".node.reached > title", "db|app")
	page.expect(".node.ordered > title", "smoke")
	page.expect("#inputs .value", `"."|"10.0.0.0/16"`)
	page.expect("#outputs .link", "→ db.vars.subnet")
	page.press("#outputs .link")
	page.expect("#details h2", "db")
	page.expect("#inputs .link", "← network.outputs.subnet")
	page.do(chromedp.KeyEvent(kb.Escape))
	page.expect(".node.selected, .node.dim, #details h2", "")

	t.Log("dragging pans, and selects nothing")
	before := page.card("db")
	page.do(
		chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, before.X, before.Y, chromedp.ButtonLeft),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, before.X+90, before.Y+40, chromedp.ButtonLeft),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, before.X+90, before.Y+40, chromedp.ButtonLeft))
	panned := page.card("db")
	if !near(panned.X, before.X+90) || !near(panned.Y, before.Y+40) {
		t.Errorf("dragged from %+v to %+v", before, panned)
	}
	page.expect(".node.selected", "")

	t.Log("the wheel zooms about the pointer")
	page.wheel(panned.X, panned.Y, -300)
	if zoomed := page.card("db"); zoomed.Width < 1.5*panned.Width || !near(zoomed.X, panned.X) || !near(zoomed.Y, panned.Y) {
		t.Errorf("zoomed from %+v to %+v", panned, zoomed)
	}

	t.Log("search narrows the list, and Enter selects")
	page.press("#search")
	page.do(chromedp.KeyEvent("IMG"))
	page.expect("#count", "1 of 5 nodes")
	page.expect(".node.match > title, #list button:not([hidden])", strings.Repeat("|<img src=x onerror=hacked=1>", 2)[1:])
	page.do(chromedp.KeyEvent(kb.Enter))
	page.expect("#inputs .value", `"."|"</script><script>hacked=1</script>"`)
	if !evaluate[bool](page, `!window.hacked && document.images.length === 0 && performance.getEntriesByType("resource").length === 0`) {
		t.Error("the page ran a name as code, or loaded something")
	}
}

// wheel scrolls at a point, and returns once the page has seen the event.
func (p tab) wheel(x, y, by float64) {
	p.t.Helper()
	evaluate[bool](p, `!!(window.wheeled = new Promise(seen => addEventListener("wheel", () => seen(true))))`)
	p.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseWheel, x, y, func(event *input.DispatchMouseEventParams) {
		event.DeltaX, event.DeltaY = 1, by // A zero would be left out, and Chromium wants both.
	}))
	if _, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool]("wheeled", chromedp.EvalAwaitPromise)); err != nil {
		p.t.Fatal(err)
	}
}
