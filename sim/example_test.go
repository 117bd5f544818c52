package sim_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

// A server syncs a file and forgets its directory, and a power cut finds it out.
func Example() {
	var trace strings.Builder
	w := sim.New(7, &trace)
	defer w.Close()
	w.DescribeFrame = func(f env.Frame) string { return string(f.Head) }

	host := w.NewHost("a")
	disk := host.NewDisk()
	host.Start("server", func(p *sim.Process) {
		conn := must(p.Listen("store")).Accept()
		request := must(conn.Recv())
		p.Offload(func() { put(p.Mount(disk), "f", string(request.Head)) })
		ok(conn.Send(env.Frame{Head: []byte("stored")}))
	})
	w.NewHost("b").Start("client", func(p *sim.Process) {
		conn := must(p.Dial("a/store", time.Second))
		ok(conn.Send(env.Frame{Head: []byte("hello")}))
		must(conn.Recv())
		host.PowerCut()
		w.Tracef("files left: %v", must(disk.FS().List(".")))
	})
	ok(w.RunFor(time.Second))

	for line := range strings.Lines(trace.String()) {
		fmt.Println(strings.TrimSpace(line))
	}
	// Output:
	// 0.000000000 server                       starts on a
	// 0.000000000 client                       starts on b
	// 0.000000000 server                       listens on a/store
	// 0.000272609 client[main]                 dial a/store
	// 0.000272609 client[main]                 send to server: hello
	// 0.000370076 server[main]                 recv from client: hello
	// 0.000461968 server[main]                 a:disk0 create f
	// 0.000461968 server[main]                 a:disk0 write f, 5 bytes at 0
	// 0.000471611 server[main]                 a:disk0 sync f
	// 0.000719465 server[main]                 a:disk0 close f
	// 0.000719465 server[main]                 send to client: stored
	// 0.000861980 client[main]                 recv from server: stored
	// 0.000861980 a                            FAULT host.power-cut
	// 0.000861980 a:disk0                      FAULT disk.power-cut
	// 0.000861980 client[main]                 files left: []
}
