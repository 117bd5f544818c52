package daemon

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/admin"
	"github.com/tidemark-log/tidemark/runtime/config"
)

const anyPort, token = "127.0.0.1:0", "test"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// options are those of a serve on free ports. Its sentences for the operator go to told.
func options(t *testing.T) (_ Options, told <-chan string) {
	t.Setenv("TIDEMARK_TOKEN", token)
	cfg, _, err := config.AllRoles.Load("", nil, nil)
	check(t, err)
	const plenty = 100
	messages := make(chan string, plenty)
	return Options{
		Config: cfg, Data: t.TempDir(), Listen: anyPort, HTTP: anyPort,
		Log:  slog.New(slog.NewTextHandler(t.Output(), nil)),
		Tell: func(_ slog.Level, message string) { messages <- message },
	}, messages
}

// start returns the ready line, and a function that stops the daemon and waits for its end.
func start(t *testing.T, o Options) (line string, stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	ready, ended := make(chan string, 1), make(chan struct{})
	o.Ready = func(line string) { ready <- line }
	go func() {
		defer close(ended)
		if err := Run(ctx, o); err != nil {
			t.Error(err)
		}
	}()
	stop = func() { cancel(); <-ended }
	t.Cleanup(stop)
	select {
	case line = <-ready:
	case <-ended:
		t.Fatal("the daemon has ended before it was ready")
	}
	return line, stop
}

func addressAfter(words, line string) string {
	return regexp.MustCompile(words + ` ([\d.:]+)`).FindStringSubmatch(line)[1]
}

func TestServeTakesAnEventReloadsAndStopsWithItArchived(t *testing.T) {
	o, told := options(t)
	hangups := make(chan os.Signal, 1)
	o.Hangups = hangups
	o.LoadAgain = func(running config.Config) (config.Config, error) {
		next, _, err := running.LoadAgain("", nil, []string{"keeper.archive_visibility_delay_secs=0"})
		return next, err
	}
	line, stop := start(t, o)
	c, err := client.Connect(t.Context(), client.Options{Servers: []string{addressAfter("ready on", line)}})
	check(t, err)
	defer c.Close()
	story, err := c.Acquire(t.Context(), "c", "s")
	check(t, err)
	check(t, story.Append(t.Context(), []byte("hello")))
	check(t, story.Release(t.Context()))

	status, err := admin.TakeStatus(t.Context(), c)
	check(t, err)
	hasTheEvent := func(m admin.Member) bool { return m.Role == "keeper" && m.State == "ok" && m.HeldChunks == 1 }
	if status.AtRisk || !slices.ContainsFunc(status.Members, hasTheEvent) {
		t.Errorf("the status is %+v", status)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+addressAfter("HTTP on", line)+"/v1/status", nil)
	check(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || !strings.Contains(string(body), `"held_chunks":1`) {
		t.Errorf("the gateway's status is %s (%v)", body, err)
	}

	hangups <- syscall.SIGHUP
	if message := <-told; !strings.Contains(message, "changed keeper.archive_visibility_delay_secs") {
		t.Errorf("the reload says %q", message)
	}
	stop()
	files, err := os.ReadDir(o.Data + "/archive/c/s")
	if err != nil || len(files) != 1 {
		t.Errorf("the story's files are %v (%v)", files, err)
	}
}

func TestOnlyAnHTTPPortThatWasAskedForMustBeFree(t *testing.T) {
	taken, err := net.Listen("tcp", anyPort)
	check(t, err)
	defer taken.Close()
	o, told := options(t)
	o.HTTP = taken.Addr().String()
	if err := Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), "another --http") || errors.As(err, new(UsageError)) {
		t.Errorf("with a port that was asked for: %v", err)
	}
	o.HTTPOptional = true
	line, _ := start(t, o)
	if message := <-told; strings.Contains(line, "HTTP on") || !strings.Contains(message, "going on without HTTP") {
		t.Errorf("it says %q, and then %q", message, line)
	}
}
