package web

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/browsertest"
	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
)

func TestPageFiltersAndCountsByField(t *testing.T) {
	t.Parallel()
	s := serve(t, gatewaytest.Options{})
	s.fill("c", "s", 600, func(i int) (time.Time, string) {
		return noon.Add(time.Duration(i) * time.Second), fmt.Sprintf(`level=%s user="%s" n=%d`, []string{"info", "info", "error"}[i%3], []string{"<b>a a", "bob"}[i%2], i)
	})
	check(t, s.Client.SetLabels(t.Context(), "c", "s", map[string]string{"rack": "r7"}))
	tab := browse(t, s.URL, signedIn+"chronicle=c")
	tab.Sees("#fields", "200 events on this page", "rack")
	tab.Click("#fields summary", "severity")
	tab.Click("#fields details[open] a", "Count all")
	tab.Sees("#groups tbody tr", "info", "400")
	tab.Click("#fields summary", "user")
	tab.Click("#fields a", "<b>a a")
	tab.Sees("#summary", "300 matches")
	tab.Sees("#groups tbody tr", "err", "100")
	browsertest.Eval[any](tab, `document.getElementById("severity").focus()`)
	browsertest.Run(tab, chromedp.KeyEvent("e"))
	tab.Sees("#summary", "100 matches")
	tab.Type("#where", "n<15\n")
	seesRows(tab, 3, `level=error user="<b>a a" n=2`, `level=error user="<b>a a" n=14`)
	tab.Type("#exclude", "N=1|N=8\n")
	tab.Click("#i", "")
	tab.Sees("#summary", "1 match")
	tab.Click("#w", "")
	tab.Sees("#summary", "2 matches")
	tab.Click("#conditions a", "user=")
	browsertest.Run(tab, chromedp.Reload())
	tab.Sees("#summary", "4 matches")
	tab.Type("#where", "n\n")
	tab.Sees("#notices", `where: the condition "n"`)
	if said := strings.Join(tab.Texts("#notices"), ""); strings.Contains(said, "--") {
		t.Errorf("the notice names a flag: %s", said)
	}
}

func TestPageShowsTheLinesAroundAMatch(t *testing.T) {
	t.Parallel()
	s := serve(t, gatewaytest.Options{})
	s.fill("c", "s", 1000, every(0))
	s.put("c", "other", "line 500 elsewhere")
	tab := browse(t, s.URL, signedIn+"chronicle=c&grep=line 500$")
	seesRows(tab, 1, "line 500", "line 500")
	tab.Click(".event", "")
	tab.Click(".facts a", "around it")
	for range 2 {
		seesRows(tab, 200, "line 400", "line 599")
		tab.Sees("#summary", "1,000 events")
		wantStrings(t, tab.Texts(`.event[aria-current=true] mark`), "line 500")
		tab.Await("the event to be in sight", func() bool {
			return browsertest.Eval[bool](tab, `(() => {
				const [row, list] = [".event[aria-current=true]", "#rows"].map((s) => document.querySelector(s).getBoundingClientRect());
				return row.top > list.top + 40 && row.bottom < list.bottom - 40;
			})()`)
		})
		browsertest.Run(tab, chromedp.Reload())
	}
}

func TestPageKeepsARelativeRangeStill(t *testing.T) {
	t.Parallel()
	s := serve(t, gatewaytest.Options{})
	add := func(text string) { s.fill("c", "s", 1, func(int) (time.Time, string) { return time.Now(), text }) }
	add("first")
	tab := browse(t, s.URL, signedIn+"chronicle=c&since=15m")
	seesRows(tab, 1, "first", "first")
	tab.Sees("#query", "Since (UTC)", "Until, exclusive (UTC)")
	tab.Sees("#ranges [aria-current=true]", "15 min")
	if address := browsertest.Eval[string](tab, `location.hash`); !regexp.MustCompile(`since=20[^&]+Z&until=20[^&]+Z`).MatchString(address) {
		t.Errorf("the address has %s", address)
	}
	add("second")
	browsertest.Run(tab, chromedp.Reload())
	tab.Sees("#summary", "1 event")
	tab.Click("#refresh", "")
	seesRows(tab, 2, "first", "second")
}

func TestPageSendsARevokedTokenBackToSignIn(t *testing.T) {
	t.Parallel()
	s := serve(t, gatewaytest.Options{})
	s.put("c", "s", "secret")
	token, grant, err := s.Client.CreateToken(t.Context(), client.Grant{Rights: client.Read})
	check(t, err)
	tab := browse(t, s.URL, "token="+token+"&chronicle=c")
	seesRows(tab, 1, "secret", "secret")
	check(t, s.Client.RevokeToken(t.Context(), grant.Number))
	tab.Click("#tab-cluster", "")
	tab.Sees("#sign-in .notice", "revoked")
	tab.Visit(s.URL + "/?again#token=" + token)
	tab.Sees("#sign-in .notice", "revoked")
}

func TestPageWorksByKeyboard(t *testing.T) {
	t.Parallel()
	s := serve(t, gatewaytest.Options{Insecure: true})
	s.createHosts("c", 40)
	s.fill("c", "node0", 500, every(time.Second))
	tab := browse(t, s.URL, "chronicle=c")
	seesRows(tab, 200, "line 300", "line 499")
	tab.Sees("#stories", "node39")
	focus := func() string {
		return browsertest.Eval[string](tab, `document.activeElement.id || document.activeElement.textContent`)
	}
	press := func(keys string) string { browsertest.Run(tab, chromedp.KeyEvent(keys)); return focus() }
	wantStrings(t, []string{press(kb.Tab), press(kb.Enter)}, "skip", "grep")
	browsertest.Eval[any](tab, `document.querySelector("#stories input").focus()`)
	wantStrings(t, []string{press(kb.Tab), press(kb.ArrowDown + kb.ArrowDown), press(kb.Tab), press("/")}, "All stories", "node1", "c", "grep")

	browsertest.Eval[any](tab, `document.querySelectorAll("#pager a")[1].focus()`)
	press(kb.Enter)
	seesRows(tab, 200, "line 100", "line 299")
	press(kb.Enter)
	seesRows(tab, 100, "line 0", "line 99")
	wantStrings(t, []string{focus(), press(kb.Tab)}, "pager", "Newer ›")
}

func TestPageShowsAFarMatchAndWholeNames(t *testing.T) {
	t.Parallel()
	s := serve(t, gatewaytest.Options{})
	name := func(n int) string { return fmt.Sprint(strings.Repeat("long-", 12), n, strings.Repeat("-name", 12)) }
	s.put("c", name(1), strings.Repeat("é", 400)+" needle 1")
	s.put("c", name(2), strings.Repeat("hay ", 1<<18)+"NEEDLE 2"+strings.Repeat(" hay", 1000))
	tab := browse(t, s.URL, signedIn+"chronicle=c&i=1&grep=needle+ [0-9]")
	tab.Sees("#summary", "2 matches")
	tab.Sees("#stories", name(2))
	tab.Sees(".event mark", "NEEDLE 2")
	wantStrings(t, tab.Texts(".event mark"), "needle 1", "NEEDLE 2")
	if cut := browsertest.Eval[int](tab, `[...document.querySelectorAll("#stories a, .story, .data")].filter((e) => e.scrollWidth > e.clientWidth || e.matches(".story") && e.scrollHeight > e.clientHeight).length`); cut > 0 {
		t.Errorf("%d names are cut", cut)
	}
	tab.Click(".event", "NEEDLE")
	tab.Sees(".event[open] mark", "NEEDLE 2")

	tab.Click("#follow", "")
	tab.Sees("#position", "live")
	s.put("c", name(1), strings.Repeat("hay ", 1<<12)+"Needle 3")
	tab.Sees(".event mark", "Needle 3")
	if marks := tab.Texts(".event mark"); len(marks) != 3 {
		t.Errorf("the followed rows have the marks %q", marks)
	}
}
