package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark-log/tidemark/client"
)

// The maxima that the manual gives.
const (
	requestsPerToken = 2048
	httpConnections  = 4096
	tokenConnections = 4096
	storiesAtOnce    = 10_000
)

// server is a running serve.
type server struct {
	addr, http, token string
	resent            atomic.Int64 // the uploads that it has said to send again

	// othersDone holds the clients back from leaving while other loads run.
	othersDone sync.WaitGroup

	mu             sync.Mutex
	slowestRefusal time.Duration
	slowestRefused string
}

func (t *server) connect(ctx context.Context, token string) (*client.Client, error) {
	return client.Connect(ctx, client.Options{Servers: []string{t.addr}, Token: token, RetryFor: 5 * time.Minute})
}

// caller is a token of its own, with one story.
type caller struct {
	*client.Client
	server           *server
	token, chronicle string
}

func (t *server) withCaller(ctx context.Context, chronicle string, use func(caller) error) error {
	admin, err := t.connect(ctx, t.token)
	if err != nil {
		return err
	}
	defer admin.Close()
	token, _, err := admin.CreateToken(ctx, client.Grant{Rights: client.Read | client.Write})
	if err != nil {
		return err
	}
	c := caller{admin, t, token, chronicle}
	return errors.Join(c.append(ctx, "s", time.Now(), []byte("first")), use(c))
}

func (c caller) append(ctx context.Context, story string, at time.Time, payload []byte) error {
	handle, err := c.Acquire(ctx, c.chronicle, story)
	if err != nil {
		return err
	}
	return errors.Join(handle.AppendAt(ctx, at, payload), handle.Release(ctx))
}

// request returns the body of an answer with status 200. Each request has a connection of its own.
func (c caller) request(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	r, err := http.NewRequestWithContext(ctx, method, "http://"+c.server.http+"/v1/chronicles/"+c.chronicle+path, body)
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer "+c.token)
	answer, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode == http.StatusOK {
		return answer.Body, nil
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if answer.Header.Get("Retry-After") != "" {
		err = errors.Join(err, errTryAgain)
	}
	return nil, errors.Join(fmt.Errorf("%s: %s", answer.Status, text), err)
}

// fetch returns the length of an answer.
func (c caller) fetch(ctx context.Context, method, path string, body io.Reader) (int64, error) {
	answer, err := c.request(ctx, method, path, body)
	if err != nil {
		return 0, err
	}
	defer answer.Close()
	return io.Copy(io.Discard, answer)
}

var errTryAgain = errors.New("the answer says to try again")

// upload sends a body again, a few times, if it is told to.
func (c caller) upload(ctx context.Context, story string, body func() io.Reader) error {
	const tries = 5
	for try := 1; ; try++ {
		_, err := c.fetch(ctx, "POST", "/stories/"+story+"/events", body())
		if !errors.Is(err, errTryAgain) || try == tries {
			return err
		}
		c.server.resent.Add(1)
	}
}

// refuses makes sure that what is beyond a limit gets an error which names that, and notes how long it took.
func (t *server) refuses(what, words string, try func() error) error {
	began := time.Now()
	err := try()
	return t.noteRefusal(what, words, err, time.Since(began))
}

func (t *server) noteRefusal(what, words string, err error, took time.Duration) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if took > t.slowestRefusal {
		t.slowestRefusal, t.slowestRefused = took, what
	}
	if err == nil || !strings.Contains(err.Error(), words) {
		return errors.Join(fmt.Errorf("%s was not refused with %q", what, words), err)
	}
	return nil
}

// each runs n calls, so many at once, or with -1 all.
func each(ctx context.Context, n, atOnce int, call func(ctx context.Context, i int) error) error {
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(atOnce)
	for i := range n {
		all.Go(func() error { return call(ctx, i) })
	}
	return all.Wait()
}

// followers gives all the followers that a token may have a page's worth of events. One more must be refused.
func followers(ctx context.Context, t *server) error {
	return t.withCaller(ctx, "followers", func(c caller) error {
		const path, size = "/stories/s/events?follow&format=raw", 512 << 10
		ctx, cancel := context.WithCancel(ctx) // which closes the answers
		defer cancel()
		answers := make([]io.Reader, requestsPerToken)
		err := each(ctx, len(answers), 16, func(_ context.Context, i int) (err error) {
			answers[i], err = c.request(ctx, "GET", path, nil)
			return err
		})
		if err != nil {
			return err
		}
		err = t.refuses("one follower more", "which is the limit", func() error { _, err := c.request(ctx, "GET", path, nil); return err })
		if err != nil {
			return err
		}
		if err := c.append(ctx, "s", time.Now(), bytes.Repeat([]byte("x"), size)); err != nil {
			return err
		}
		return each(ctx, len(answers), -1, func(_ context.Context, i int) error {
			_, err := io.CopyN(io.Discard, answers[i], int64(len("first\n")+size+1))
			return err
		})
	})
}

// uploads has nearly all of a token's requests under way at once, each with a long line. The rest of the port is left to other loads.
func uploads(ctx context.Context, t *server) error {
	return t.withCaller(ctx, "uploads", func(c caller) error {
		const n = requestsPerToken - 48
		line := strings.Repeat("x", 256<<10) + "\n"
		var begun sync.WaitGroup
		begun.Add(n)
		return each(ctx, n, -1, func(ctx context.Context, _ int) error {
			arrive := sync.OnceFunc(begun.Done)
			defer arrive()
			pause := readerFunc(func([]byte) (int, error) { arrive(); begun.Wait(); return 0, io.EOF })
			return c.upload(ctx, "s", func() io.Reader { return io.MultiReader(strings.NewReader("short\n"), pause, strings.NewReader(line)) })
		})
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// largeEvents writes events of the largest size at one time, by both ports, and merges them from the keeper and from the archive.
func largeEvents(ctx context.Context, t *server) error {
	return t.withCaller(ctx, "events", func(c caller) error {
		const stories, writers, readers = 24, 8, 3
		payload, at := bytes.Repeat([]byte("x"), client.MaxEventBytes), time.Now()
		err := each(ctx, stories, writers, func(ctx context.Context, i int) error {
			if i%2 == 0 {
				return c.append(ctx, fmt.Sprint(i), at, payload)
			}
			return c.upload(ctx, fmt.Sprint(i), func() io.Reader { return bytes.NewReader(payload) })
		})
		if err != nil {
			return err
		}
		var sentAt atomic.Pointer[time.Time] // Only the last byte shows that the line is too long.
		last := readerFunc(func(p []byte) (int, error) { sentAt.Store(new(time.Now())); return copy(p, "x"), io.EOF })
		sentAt.Store(new(time.Now()))
		err = c.upload(ctx, "0", func() io.Reader { return io.MultiReader(bytes.NewReader(payload), last) })
		if err := t.noteRefusal("a longer event", "16 MiB", err, time.Since(*sentAt.Load())); err != nil {
			return err
		}
		read := func(ctx context.Context, _ int) error {
			n, err := c.fetch(ctx, "GET", "/events?format=raw", nil)
			if want := int64(len("first\n") + stories*(len(payload)+1)); err == nil && n != want {
				return fmt.Errorf("a replay has %d bytes of %d", n, want)
			}
			return err
		}
		return errors.Join(read(ctx, 0), c.Flush(ctx), each(ctx, readers, -1, read))
	})
}

// manyStories writes as many stories as one replay may merge, and merges their files.
func manyStories(ctx context.Context, t *server) error {
	return t.withCaller(ctx, "stories", func(c caller) error {
		payload, at := bytes.Repeat([]byte("x"), 8<<10), time.Now()
		err := each(ctx, storiesAtOnce-1, 256, func(ctx context.Context, i int) error {
			handle, err := c.Acquire(ctx, c.chronicle, fmt.Sprint(i)) // and it stays acquired
			if err != nil {
				return err
			}
			return handle.AppendAt(ctx, at, payload)
		})
		err = errors.Join(err, c.Flush(ctx))
		if err != nil {
			return err
		}
		_, err = c.Acquire(ctx, c.chronicle, "s")
		err = cmp.Or(err, t.refuses("one story more", "at most 10000", func() error { _, err := c.Acquire(ctx, c.chronicle, "more"); return err }))
		if err != nil {
			return err
		}
		r, count := c.Replay(ctx, client.Query{Chronicle: c.chronicle}), 0
		for range r.All() {
			count++
		}
		if count != storiesAtOnce {
			return errors.Join(fmt.Errorf("a replay has %d events of %d", count, storiesAtOnce), r.Err())
		}
		return r.Err()
	})
}

// connections fills the HTTP port with callers that have had an answer, and stay.
func connections(ctx context.Context, t *server) error {
	var open []net.Conn
	defer func() {
		for _, conn := range open {
			_ = conn.Close()
		}
	}()
	call := func() error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", t.http)
		if err != nil {
			return err
		}
		open = append(open, conn)
		_, err = fmt.Fprintf(conn, "GET /v1/chronicles HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", t.token)
		if err != nil {
			return err
		}
		answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			return err
		}
		defer answer.Body.Close()
		text, err := io.ReadAll(answer.Body)
		if answer.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", answer.Status, text)
		}
		return err
	}
	for range httpConnections {
		if err := call(); err != nil {
			return err
		}
	}
	return t.refuses("one connection more", "limit of 4096", call)
}

// clients fills a token's share of the Tidemark port with clients that all append a full batch at once. Each has a connection to the visor and one to the keeper.
func clients(ctx context.Context, t *server) error {
	return t.withCaller(ctx, "clients", func(c caller) error {
		all := make([]*client.Client, tokenConnections/2)
		defer func() {
			_ = each(ctx, len(all), 64, func(_ context.Context, i int) error {
				if all[i] != nil {
					_ = all[i].Close() // Its append has been acknowledged.
				}
				return nil
			})
		}()
		err := each(ctx, len(all), 16, func(ctx context.Context, i int) (err error) {
			all[i], err = t.connect(ctx, c.token)
			if err != nil {
				return err
			}
			return caller{Client: all[i], chronicle: c.chronicle}.append(ctx, "s", time.Now(), []byte("hello"))
		})
		if err != nil {
			return err
		}
		batch := bytes.Repeat([]byte("x"), 256<<10)
		err = each(ctx, len(all), -1, func(ctx context.Context, i int) error {
			return caller{Client: all[i], chronicle: c.chronicle}.append(ctx, "s", time.Now(), batch)
		})
		if err != nil {
			return err
		}
		err = t.refuses("one client more", "limit of 4096", func() error { _, err := t.connect(ctx, c.token); return err })
		t.othersDone.Wait()
		return err
	})
}
