package controlplane

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
)

// Ports come from below the kernel's range for outgoing connections, so none is taken while a server restarts.
const (
	firstPort = 20000
	portCount = 12000
)

// ReservePort returns a free TCP port. Holding the UDP port of that number keeps other planes,
// in any process, from choosing it too.
func (p *Plane) ReservePort() (int, error) {
	for range 100 {
		port := firstPort + rand.IntN(portCount)
		address := fmt.Sprintf("127.0.0.1:%d", port)
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		probe, err := net.Listen("tcp", address)
		if err != nil {
			claim.Close()
			continue
		}
		p.onStop(func() { claim.Close() })
		return port, probe.Close()
	}
	return 0, errors.New("found no free port on 127.0.0.1")
}
