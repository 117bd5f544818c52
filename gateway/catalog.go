package gateway

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/admin"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

func listChronicles(w http.ResponseWriter, r *http.Request, c *Caller) error {
	return list(w, r, "chronicles", func() ([]string, error) { return c.Client.Chronicles(r.Context()) })
}

func listStories(w http.ResponseWriter, r *http.Request, c *Caller) error {
	return list(w, r, "stories", func() ([]string, error) { return c.Client.Stories(r.Context(), r.PathValue("chronicle")) })
}

func list(w http.ResponseWriter, r *http.Request, member string, get func() ([]string, error)) error {
	if _, err := ParseQuery(r); err != nil {
		return err
	}
	names, err := get()
	if err != nil {
		return err
	}
	return WriteJSON(w, http.StatusOK, map[string][]string{member: append([]string{}, names...)})
}

// create may be repeated, as a PUT must.
func create(w http.ResponseWriter, r *http.Request, c *Caller) error {
	_, err := ParseQuery(r)
	switch scope := scopeOf(r); {
	case err != nil:
	case r.ContentLength != 0: // curl -T sends a PUT, and its file must not seem to be stored.
		err = badRequest(errors.New("a PUT takes no body; to append, POST to the story's /events"))
	case len(scope) == 1:
		err = c.Client.CreateChronicle(r.Context(), scope[0])
	default:
		err = c.Client.CreateStory(r.Context(), scope[0], scope[1])
	}
	switch {
	case err == nil:
		return WriteJSON(w, http.StatusCreated, map[string]bool{"created": true})
	case errors.Is(err, client.ErrExists):
		return WriteJSON(w, http.StatusOK, map[string]bool{"created": false})
	default:
		return err
	}
}

// HoldAdvice explains why a story may be acquired although nobody is appending.
const HoldAdvice = "a gateway keeps a story for 10 s after an append by HTTP, and for a minute after a syslog message"

func (g *Gateway) destroy(w http.ResponseWriter, r *http.Request, c *Caller) error {
	var o client.DestroyOptions
	if _, err := ParseQuery(r, lines.Parameter{Name: "force", Value: &o.Force}); err != nil {
		return err
	}
	scope := scopeOf(r)
	destroy := func() error {
		if len(scope) == 1 {
			return c.Client.DestroyChronicle(r.Context(), scope[0], o)
		}
		return c.Client.DestroyStory(r.Context(), scope[0], scope[1], o)
	}
	err := destroy()
	if errors.Is(err, client.ErrAcquired) { // The caller has the right, and only our idle handles may be in the way.
		for _, s := range g.callers.sinks() {
			s.Drop(func(chronicle, story string) bool {
				return chronicle == scope[0] && (len(scope) == 1 || story == scope[1])
			})
		}
		err = destroy()
	}
	if errors.Is(err, client.ErrAcquired) {
		return fmt.Errorf("%w; %s; force=1 destroys it all the same, and fails that client's appends", err, HoldAdvice)
	}
	return noContent(w, err)
}

func flush(w http.ResponseWriter, r *http.Request, c *Caller) error {
	_, err := ParseQuery(r)
	switch scope := scopeOf(r); {
	case err != nil:
	case len(scope) == 0:
		err = c.Client.Flush(r.Context())
	case len(scope) == 1:
		err = c.Client.FlushChronicle(r.Context(), scope[0])
	default:
		err = c.Client.FlushStory(r.Context(), scope[0], scope[1])
	}
	return noContent(w, err)
}

func noContent(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (g *Gateway) status(w http.ResponseWriter, r *http.Request, c *Caller) error {
	if _, err := ParseQuery(r); err != nil {
		return err
	}
	report, err := admin.TakeStatus(r.Context(), c.Client)
	if err != nil {
		return err
	}
	return WriteJSON(w, http.StatusOK, report)
}
