package registrytest

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

// Network is a transport that answers in memory, so it works in testing/synctest.
// Its keys are origins, such as https://quay.io. It refuses all others.
type Network map[string]http.Handler

func (n Network) RoundTrip(request *http.Request) (*http.Response, error) {
	handler := n[request.URL.Scheme+"://"+request.URL.Host]
	if handler == nil {
		return nil, fmt.Errorf("no route to %s", request.URL.Host)
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request.Clone(request.Context()))
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	response := recorder.Result()
	response.Request = request
	if request.Method == http.MethodHead {
		response.Body = http.NoBody
	}
	return response, nil
}

// Serve answers by plain HTTP on loopback until the test ends, and returns HOST:PORT.
func Serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// LoopbackOnly is a transport that dials nothing but this machine.
func LoopbackOnly() *http.Transport {
	return &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			host, port, _ := net.SplitHostPort(address)
			if host != "localhost" && host != "127.0.0.1" {
				return nil, fmt.Errorf("no route to %s", host)
			}
			return new(net.Dialer).DialContext(ctx, network, "127.0.0.1:"+port)
		},
	}
}

// UseDockerConfig makes this text the only Docker configuration that the test can find.
func UseDockerConfig(t testing.TB, text string) {
	dir := t.TempDir()
	for _, name := range []string{"HOME", "DOCKER_CONFIG", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"} {
		t.Setenv(name, dir)
	}
	t.Setenv("DOCKER_AUTH_CONFIG", "")
	if err := os.WriteFile(filepath.Join(dir, "config.json"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
