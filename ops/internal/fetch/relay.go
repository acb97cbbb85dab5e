package fetch

import (
	"context"
	"fmt"
	"net"
	"net/http"
)

// Dial connects from one of a cluster's servers.
type Dial func(ctx context.Context, address string) (net.Conn, error)

// OrThrough connects by relay to what this machine cannot reach. With no relay, or on a simulated transport, it changes nothing.
func OrThrough(transport http.RoundTripper, relay Dial) http.RoundTripper {
	real, ok := transport.(*http.Transport)
	if !ok || relay == nil {
		return transport
	}
	own := real.Clone()
	own.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := real.DialContext(ctx, network, address)
		// On a server, the loopback address is another machine's.
		if host, _, _ := net.SplitHostPort(address); err == nil || host == "localhost" || net.ParseIP(host).IsLoopback() {
			return conn, err
		}
		conn, relayErr := relay(ctx, address)
		if relayErr != nil {
			return nil, fmt.Errorf("cannot connect from this machine (%w) or from a server (%w)", err, relayErr)
		}
		return conn, nil
	}
	return own
}
