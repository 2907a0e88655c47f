package live

import (
	"bufio"
	"context"
	"net"
	"time"

	"k8s.io/client-go/rest"
)

// gatheredBytes is about ten pods.
const gatheredBytes = 128 << 10

// gatheringConn lets bytes gather before it reads them. The API server sends
// object by object, and to wake up for each one costs more than to decode it.
type gatheringConn struct {
	net.Conn
	gathered *bufio.Reader
	// pause follows a read that has emptied the socket.
	pause   time.Duration
	emptied bool
}

// gathering returns a config whose connections are gatheringConns.
func gathering(config *rest.Config, pause time.Duration) *rest.Config {
	config = rest.CopyConfig(config)
	dial := config.Dial
	if dial == nil {
		// These are client-go's own settings.
		dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return newGatheringConn(conn, pause), nil
	}
	return config
}

func newGatheringConn(conn net.Conn, pause time.Duration) *gatheringConn {
	return &gatheringConn{Conn: conn, gathered: bufio.NewReaderSize(conn, gatheredBytes), pause: pause}
}

func (c *gatheringConn) Read(into []byte) (int, error) {
	if c.gathered.Buffered() == 0 {
		if c.emptied {
			time.Sleep(c.pause)
		}
		if _, err := c.gathered.Peek(1); err != nil {
			return 0, err
		}
		c.emptied = c.gathered.Buffered() < gatheredBytes
	}
	return c.gathered.Read(into)
}
