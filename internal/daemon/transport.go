package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"net"

	"github.com/tidemark-log/tidemark/rdma"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// chooseTransport decides how chunks go to or come from other processes.
func (d *daemon) chooseTransport() error {
	wanted := d.Config.Transport
	switch {
	case d.roles&(node.Keeper|node.Grapher) == 0, wanted != config.RDMA && d.ports.advertised == "":
		return nil // No chunk enters or leaves the process.
	case wanted == config.TCP:
		d.Log.Info("chunks go by TCP", "transport", wanted)
		return nil
	}
	name := hostOf(d.ports.address())
	transport, err := openRDMA(name, d.Log)
	switch {
	case err == nil:
		d.rdma = transport
		d.Log.Info("chunks go by RDMA", "transport", wanted, "cause", fmt.Sprintf("%s is on the device %s", name, transport.Device()))
	case wanted == config.RDMA:
		return fmt.Errorf("transport is rdma, but %w; to go without RDMA, set transport to auto or tcp", err)
	default:
		d.Log.Info("chunks go by TCP", "transport", wanted, "cause", err)
	}
	return nil
}

// openRDMA opens the device that has one of a host's addresses.
func openRDMA(name string, log *slog.Logger) (transport *rdma.Transport, err error) {
	addrs, err := net.DefaultResolver.LookupNetIP(context.Background(), "ip", name)
	for _, addr := range addrs {
		transport, err = rdma.Open(rdma.Options{Address: addr.Unmap(), Log: log})
		if err == nil {
			break
		}
	}
	return transport, err
}
