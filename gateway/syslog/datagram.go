package syslog

import (
	"bytes"
	"net"
)

// socketBufferBytes is asked for to ride out bursts. Linux grants up to net.core.rmem_max.
const socketBufferBytes = 8 << 20

// readDatagrams takes each datagram for one message.
func (s *Server) readDatagrams(port *net.UDPConn) {
	defer port.Close()
	beforeWait, release := s.ports.watch(port.SetReadDeadline)
	defer release()
	if err := port.SetReadBuffer(socketBufferBytes); err != nil {
		s.Log.Warn("the syslog UDP port keeps the system's default buffer", "cause", err)
	}
	buffer := make([]byte, maxFragmentBytes) // No datagram is this long.
	for {
		beforeWait()
		n, from, err := port.ReadFromUDPAddrPort(buffer)
		if err != nil {
			if s.ended(err) {
				return
			}
			continue
		}
		message, peer := trimTrailer(buffer[:n]), hostOf(from)
		if !s.admits(peer) || len(message) == 0 {
			continue
		}
		_, e := s.place(message, peer.String())
		e.data = bytes.Clone(message)
		s.unsaved.Add(1)
		s.metrics.udp.Inc()
		if !s.queue.offer(e) {
			s.unsaved.Add(-1)
			s.metrics.dropped.Inc()
			s.warnings.dropped.Do(func() { s.Log.Warn("syslog datagrams are being dropped, as they come faster than they are stored") })
		}
	}
}
