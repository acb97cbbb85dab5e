package fetch

import (
	"context"
	"net"
	"net/http"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

// OrThrough connects by relay to what this machine cannot reach. With no relay, or on a simulated transport, it changes nothing.
func OrThrough(transport http.RoundTripper, relay remote.Dial) http.RoundTripper {
	real, ok := transport.(*http.Transport)
	if !ok || relay == nil {
		return transport
	}
	own := real.Clone()
	own.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		direct := func(ctx context.Context, address string) (net.Conn, error) {
			return real.DialContext(ctx, network, address)
		}
		return remote.DialOrRelay(ctx, address, direct, relay)
	}
	return own
}
