package rig

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"time"
)

// Host is a network namespace with one interface on the rig's switch.
type Host struct {
	Name   string
	number int
}

// Clients is the host of the program itself, and of the switch.
var Clients = Host{"clients", 1}

// IP returns the host's address.
func (h Host) IP() string { return fmt.Sprintf("10.76.0.%d", h.number) }

func (h Host) mac() string { return fmt.Sprintf("02:00:00:00:00:%02x", h.number) }

// nobody is a hardware address that no host has.
const nobody = "02:00:00:00:00:00"

// ip runs commands of that program on the host.
func (h Host) ip(commands ...string) error {
	cmd := h.command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip on %s, given %q: %w: %s", h.Name, commands, err, out)
	}
	return nil
}

func (h Host) command(program string, args ...string) *exec.Cmd {
	if h == Clients {
		return exec.Command(program, args...)
	}
	return exec.Command("nsenter", append([]string{"--net=/run/netns/" + h.Name, program}, args...)...)
}

// network is the hosts, Clients first. Each has a fixed table of the others'
// hardware addresses, and a partition is a wrong entry in it. Packets then vanish
// with no reset and no failed ARP to give it away, as behind a dead switch.
type network []Host

func (n network) create() error {
	for _, h := range n {
		link := []string{"link add name eth0 type bridge"}
		if h != Clients {
			link = []string{
				"netns add " + h.Name,
				fmt.Sprintf("link add name %[1]s type veth peer name eth0 netns %[1]s", h.Name),
				fmt.Sprintf("link set dev %s master eth0 up", h.Name),
			}
		}
		if err := Clients.ip(link...); err != nil {
			return err
		}
		if err := h.ip("link set dev lo up", "link set dev eth0 address "+h.mac()+" up", "address add "+h.IP()+"/24 dev eth0"); err != nil {
			return err
		}
	}
	return n.heal()
}

// route has what a host sends to the others arrive, or not.
func (h Host) route(to []Host, arrives bool) error {
	var commands []string
	for _, other := range to {
		mac := nobody
		if arrives {
			mac = other.mac()
		}
		if other != h {
			commands = append(commands, fmt.Sprintf("neighbour replace %s lladdr %s dev eth0 nud permanent", other.IP(), mac))
		}
	}
	return h.ip(commands...)
}

func (n network) heal() (err error) {
	for _, h := range n {
		err = errors.Join(err, h.route(n, true))
	}
	return err
}

// cut drops all that goes between a host and the others.
func cut(h Host, others []Host) error {
	err := h.route(others, false)
	for _, other := range others {
		err = errors.Join(err, other.route([]Host{h}, false))
	}
	return err
}

// verify makes sure that a partition is one, on a network where nothing listens yet.
func (n network) verify() error {
	timesOut := func(limit time.Duration) bool {
		_, err := net.DialTimeout("tcp", n[1].IP()+":"+port, limit)
		failure, _ := errors.AsType[*net.OpError](err)
		return failure != nil && failure.Timeout()
	}
	if err := cut(n[1], []Host{Clients}); err != nil {
		return err
	}
	if !timesOut(200 * time.Millisecond) {
		return errors.New("a host that is cut off still answers, so this kernel cannot make the partitions")
	}
	if err := n.heal(); err != nil {
		return err
	}
	if timesOut(10 * time.Second) {
		return errors.New("the hosts cannot reach each other; see whether a firewall filters bridges")
	}
	return nil
}
