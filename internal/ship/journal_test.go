package ship

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// record adds entries to a real journal file. All of one call have the same time, as lines that journald reads at once do.
func (n *node) record(file string, boot, second int, messages ...string) {
	var export []byte
	for _, m := range messages {
		export = fmt.Appendf(export, "__REALTIME_TIMESTAMP=%d\n__MONOTONIC_TIMESTAMP=%d\n_BOOT_ID=%032x\nSYSLOG_IDENTIFIER=app\n_PID=7\nMESSAGE\n",
			(1_600_000_000+second)*1e6, second*1e6, boot)
		export = append(binary.LittleEndian.AppendUint64(export, uint64(len(m))), m+"\n\n"...)
	}
	input := filepath.Join(n.t.TempDir(), "export")
	check(n.t, os.WriteFile(input, export, 0o600))
	testtools.Run(n.t, testtools.Program(n.t, "systemd-journal-remote"), "--output", filepath.Join(n.dir, file), input)
}

func theJournal(n *node) {
	testtools.Program(n.t, "journalctl")
	n.options.Patterns, n.options.Journal = nil, &JournalOptions{Dir: n.dir}
	var want []string
	record := func(file string, boot, second int, messages ...string) {
		n.record(file, boot, second, messages...)
		for _, m := range messages {
			want = append(want, "app[7]: "+m)
		}
	}
	record("a.journal", 1, 1, "one", "same", "same", "two\nlines", "not UTF-8 \xff", strings.Repeat("long ", 2000))
	n.ship()
	record("a.journal", 2, 2, "same", "after a reboot")
	if status := n.ship(); status.Events != 2 || status.Losses != 0 {
		n.t.Errorf("after a restart: %+v", status)
	}
	n.loseState()
	n.ship()
	n.want("journal", want...)

	following := n.options
	following.Once = false
	s, err := Open(following)
	check(n.t, err)
	ctx, stop := context.WithTimeout(n.t.Context(), time.Minute)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = s.Run(ctx, n.client) // It ends with the context.
	}()
	for second := 3; second < 5; second++ {
		record("a.journal", 2, second, "while it runs")
		for !slices.Equal(n.server.Payloads(n.options.Chronicle, "journal"), want) && ctx.Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
	}
	stop()
	<-ended
	check(n.t, s.Close())
	n.want("journal", want...)

	n.remove("a.journal")
	record("b.journal", 3, 9, "after a vacuum")
	if status := n.ship(); status.Losses != 1 {
		n.t.Errorf("after a vacuum: %+v", status)
	}
	n.want("journal", want...)

	n.loseState()
	n.options.Story, n.options.Journal.Fields = "fields", true
	n.ship()
	n.want("fields", fmt.Sprintf(`{"MESSAGE":"after a vacuum","SYSLOG_IDENTIFIER":"app","_BOOT_ID":"%032x","_PID":"7"}`, 3))
}
