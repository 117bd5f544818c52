package host

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
)

func wantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got the error %v, want %v", got, want)
	}
}

func TestContextUnwindsOnlyItsOwnTask(t *testing.T) {
	for name, block := range map[string]func(*Process){
		"Wait":      func(p *Process) { p.NewCond().Wait() },
		"WaitUntil": func(p *Process) { p.NewCond().WaitUntil(p.Now().Add(time.Hour)) },
		"Sleep":     func(p *Process) { p.Sleep(time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, cause := newProcess(t, nil), errors.New("given up")
				ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, cause)
				defer cancel()
				var locked, survived bool
				wantError(t, p.Run(ctx, func() {
					defer func() { locked = !p.mu.TryLock() }()
					p.Go("child", func() {
						p.Sleep(2 * time.Minute)
						survived = true
					})
					p.Sleep(time.Second) // the context must outlast another task's turn
					block(p)
					t.Error("the call returned")
				}), cause)
				run(t, p, func() { p.Sleep(time.Hour) })
				if !locked || !survived {
					t.Errorf("deferred call had the lock: %v; other task survived: %v", locked, survived)
				}
			})
		})
	}
}

func TestBroadcastOutranksTheContext(t *testing.T) {
	p := newProcess(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	must(t, p.Run(ctx, func() {
		answered := p.NewCond()
		p.Go("answer", func() {
			cancel()
			answered.Broadcast()
		})
		answered.Wait()
	}))
}

func TestRunRefusesWhatHasEnded(t *testing.T) {
	p, never := newProcess(t, nil), func() { t.Error("the task ran") }
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, p.Run(ctx, never), context.Canceled)
	p.Stop()
	wantError(t, p.Run(t.Context(), never), ErrStopped)
}

func TestStopWaitsForOffloadedWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, worked := newProcess(t, nil), false
		go func() {
			wantError(t, p.Run(context.Background(), func() {
				defer p.Go("late", func() { t.Error("a task began after Stop") })
				p.Offload(func() {
					time.Sleep(time.Hour)
					worked = true
				})
				t.Error("Offload returned after Stop")
			}), ErrStopped)
		}()
		synctest.Wait()
		var stops sync.WaitGroup
		for range 2 {
			stops.Go(func() {
				p.Stop()
				if !worked {
					t.Error("Stop returned before the work was done")
				}
			})
		}
		stops.Wait()
	})
}

func TestPanicReachesTheCallerOfRun(t *testing.T) {
	p := newProcess(t, nil)
	for _, task := range []func(){func() { panic("bug") }, func() { p.Offload(func() { panic("bug") }) }} {
		func() {
			defer func() {
				if got := recover(); got != "bug" {
					t.Errorf("recovered %v", got)
				}
			}()
			run(t, p, task)
		}()
	}
}

func buggyTask() { panic("bug") }

func TestPanicInATaskEndsTheProgram(t *testing.T) {
	const variable = "HOST_TEST_PANIC"
	if os.Getenv(variable) != "" {
		p := NewProcess(Options{})
		run(t, p, func() {
			p.Go("buggy", buggyTask)
			p.Sleep(time.Minute)
		})
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"=1")
	output, err := cmd.CombinedOutput()
	if err == nil || !strings.Contains(string(output), "panic: bug") || !strings.Contains(string(output), "host.buggyTask") {
		t.Errorf("the program ended with %v:\n%s", err, output)
	}
}

func TestTimeFollowsTheGivenClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mock := clock.NewMock()
		p := NewProcess(Options{Clock: mock})
		defer p.Stop()
		start, wakes := p.Now(), 0
		run(t, p, func() {
			p.Go("sleeper", func() {
				for {
					p.Sleep(time.Hour)
					wakes++
				}
			})
		})
		for halves := 1; halves <= 4; halves++ {
			synctest.Wait()
			mock.Add(30 * time.Minute)
			synctest.Wait()
			run(t, p, func() {
				if wakes != halves/2 {
					t.Errorf("woke %d times in %d half hours", wakes, halves)
				}
			})
		}
		if passed := p.Now().Sub(start); passed != 2*time.Hour || p.Wall() != mock.Now().UnixNano() {
			t.Errorf("%v passed, and the wall clock reads %d", passed, p.Wall())
		}
	})
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	p := newProcess(t, nil)
	cond, count := p.NewCond(), 0
	allocations := testing.AllocsPerRun(100, func() {
		_ = p.Run(t.Context(), func() {
			p.Offload(func() { count++ })
			p.Sleep(time.Microsecond)
			cond.Broadcast()
		})
	})
	if allocations > 0 {
		t.Errorf("%v allocations in each of %d runs", allocations, count)
	}
}

func BenchmarkRun(b *testing.B) {
	p, ctx, count := newProcess(b, nil), b.Context(), 0
	b.ReportAllocs()
	for b.Loop() {
		_ = p.Run(ctx, func() { count++ })
	}
}

func BenchmarkOffload(b *testing.B) {
	p := newProcess(b, nil)
	b.ReportAllocs()
	run(b, p, func() {
		for b.Loop() {
			p.Offload(func() {})
		}
	})
}

func BenchmarkCondRoundTrip(b *testing.B) {
	p := newProcess(b, nil)
	b.ReportAllocs()
	run(b, p, func() {
		turn := p.NewCond()
		p.Go("partner", func() {
			for {
				turn.Broadcast()
				turn.Wait()
			}
		})
		for b.Loop() {
			turn.Broadcast()
			turn.Wait()
		}
	})
}
