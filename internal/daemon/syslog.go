package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/gateway/syslog"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
	"github.com/tidemark-log/tidemark/runtime/certs"
	"github.com/tidemark-log/tidemark/runtime/config"
)

const (
	// syslogPatience is in effect for ever, so that in an outage the input pushes back and drops nothing.
	syslogPatience = 100 * 365 * 24 * time.Hour
	// syslogStopTimeout bounds a stop's wait for a cluster that takes no appends.
	syslogStopTimeout = 30 * time.Second
)

// syslogInput is the syslog input of serve or of a gateway. The zero value is off.
type syslogInput struct {
	options syslog.Options
	facts   []string       // The ready line has a fact for each open port.
	server  *syslog.Server // It is nil until the cluster answers.
}

// openSyslog checks the settings and opens the ports, where senders wait until startSyslog.
func (d *daemon) openSyslog() (err error) {
	c := d.Config.Syslog
	if !d.hasGateway() || c.TCP+c.TLS+c.UDP == "" {
		return nil
	}
	d.syslog.options, err = syslogOptions(c)
	if err != nil {
		return UsageError{err}
	}
	if err := cmp.Or(d.checkSyslogPorts(c), d.secureSyslog(c)); err != nil {
		return err
	}
	ports := &d.syslog.options.Ports
	ports.TCP, err = d.listenForSyslog("TCP", c.TCP)
	if err != nil {
		return err
	}
	ports.TLS, err = d.listenForSyslog("TLS", c.TLS)
	if err != nil || c.UDP == "" {
		return err
	}
	bind, err := d.bindAddress("syslog.udp", c.UDP)
	if err != nil {
		return err
	}
	port, err := net.ListenPacket("udp", bind)
	if err != nil {
		return portError("syslog.udp", c.UDP, err)
	}
	ports.UDP, d.syslog.facts = port.(*net.UDPConn), append(d.syslog.facts, "syslog UDP on "+port.LocalAddr().String())
	return nil
}

func syslogOptions(c config.Syslog) (o syslog.Options, err error) {
	o = syslog.Options{Chronicle: c.Chronicle, MaxStories: c.MaxStories, MaxConnections: c.MaxConnections}
	if c.Chronicle == "" || c.Story == "" {
		return o, errors.New("syslog.chronicle or syslog.story is empty; give it a value, or leave it out")
	}
	if err := name.Check(c.Chronicle, c.Story); err != nil {
		return o, fmt.Errorf("syslog.chronicle or syslog.story: %w", err)
	}
	o.Story, err = syslog.ParseTemplate(c.Story)
	if err != nil {
		return o, fmt.Errorf("syslog.story: %w", err)
	}
	o.Zone, err = lines.ParseZone(c.TZ)
	if err != nil {
		return o, fmt.Errorf("syslog.tz %q is not a known zone; give a name such as Europe/Paris, an offset such as +05:30, UTC or local", c.TZ)
	}
	o.Allow, err = parseNetworks(c.Allow)
	return o, err
}

func parseNetworks(list string) (networks []netip.Prefix, _ error) {
	for text := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		network, err := netip.ParsePrefix(text)
		if addr, notAddr := netip.ParseAddr(text); notAddr == nil {
			network, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("syslog.allow has %q; give addresses or networks, such as 10.1.0.0/16, and no names", text)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// checkSyslogPorts refuses a port beyond loopback unless the operator has said who may send.
func (d *daemon) checkSyslogPorts(c config.Syslog) error {
	for _, port := range []struct{ key, addr, ca, orElse string }{
		{"syslog.tcp", c.TCP, "", ""}, {"syslog.udp", c.UDP, "", ""},
		{"syslog.tls", c.TLS, c.ClientCA, ", or the CA of their certificates in syslog.client_ca"},
	} {
		if port.addr == "" {
			continue
		}
		if portOf(port.addr) == "" {
			return usagef("%s %q is not host:port, such as 127.0.0.1:5514", port.key, port.addr)
		}
		if !isLoopback(hostOf(port.addr)) && !d.Insecure && len(d.syslog.options.Allow) == 0 && port.ca == "" {
			return usagef("%s %s is not loopback, and syslog has no tokens; name the senders' networks in syslog.allow%s", port.key, port.addr, port.orElse)
		}
	}
	return nil
}

func (d *daemon) secureSyslog(c config.Syslog) (err error) {
	switch {
	case c.TLS == "" && c.ClientCA != "":
		return usagef("syslog.client_ca guards only the port in syslog.tls; set that, or leave it out")
	case c.TLS == "":
		return nil
	case d.TLS == "":
		return usagef("syslog.tls needs a certificate; give --tls DIR, which 'tidemark cluster certs' fills")
	}
	// Many devices have nothing newer than the version that RFC 5425 asks for.
	secure := &tls.Config{GetCertificate: d.access.tls.Server.GetCertificate, MinVersion: tls.VersionTLS12}
	d.syslog.options.TLS = secure
	if c.ClientCA == "" {
		return nil
	}
	secure.ClientAuth = tls.RequireAndVerifyClientCert
	secure.ClientCAs, err = certs.ReadRoots(c.ClientCA)
	if err != nil {
		return fmt.Errorf("syslog.client_ca: %w", err)
	}
	return nil
}

func (d *daemon) listenForSyslog(transport, addr string) (*net.TCPListener, error) {
	if addr == "" {
		return nil, nil
	}
	port, err := d.listenOn("syslog."+strings.ToLower(transport), addr)
	if err != nil {
		return nil, err
	}
	d.syslog.facts = append(d.syslog.facts, "syslog "+transport+" on "+port.Addr().String())
	if named, ok := port.(namedPort); ok {
		return named.TCPListener, nil
	}
	return port.(*net.TCPListener), nil
}

// startSyslog appends with the cluster's token, to the one chronicle.
func (d *daemon) startSyslog(ctx context.Context) (err error) {
	if len(d.syslog.facts) == 0 {
		return nil
	}
	o := &d.syslog.options
	// A signal that has come is for the stop, which stores what is waiting at the ports.
	o.Client, err = d.connectWith(context.WithoutCancel(ctx), d.access.token, syslogPatience)
	if err != nil {
		return fmt.Errorf("the syslog input cannot reach the cluster: %w", err)
	}
	o.Log, o.Metrics, o.Descriptors = d.Log, d.inputMetrics, d.descriptors
	d.syslog.server = syslog.Start(*o)
	return nil
}

// stopSyslog stores what has been received, so it must be called while the roles still run.
func (d *daemon) stopSyslog() error {
	s := &d.syslog
	if s.server == nil {
		return nil
	}
	d.say("stopping syslog: storing what has been received; a second signal now would lose it")
	ctx, cancel := context.WithTimeout(context.Background(), syslogStopTimeout)
	defer cancel()
	if err := s.server.Stop(ctx); err != nil {
		return err // Closing the client would only wait again.
	}
	_ = s.options.Client.Close() // All is durable, and holds lapse by themselves.
	return nil
}
