package git

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/internal/fetch"
)

type httpsConversation struct {
	ctx    context.Context
	cancel func()
	Login
	client        *http.Client
	base, service string
	// body is that of the latest answer.
	body io.ReadCloser
}

func (r Remote) openHTTPS(ctx context.Context, service string, limit time.Duration) (conversation, error) {
	c := &httpsConversation{Login: r.Login, service: service, base: strings.TrimSuffix(r.URL.String(), "/"), body: http.NoBody,
		client: &http.Client{Transport: fetch.OrThrough(trusting(r.Transport, r.CA), r.Relay), CheckRedirect: stayOnHost}}
	c.ctx, c.cancel = withLimit(ctx, limit)
	if err := c.ask(http.MethodGet, "/info/refs?service="+service, nil, "advertisement"); err != nil {
		c.end()
		return nil, err
	}
	return c, nil
}

// trusting changes nothing of a simulated transport.
func trusting(transport http.RoundTripper, ca string) http.RoundTripper {
	real, ok := transport.(*http.Transport)
	if !ok || ca == "" {
		return transport
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(ca))
	own := real.Clone()
	own.TLSClientConfig = &tls.Config{RootCAs: roots}
	return own
}

// stayOnHost keeps the credentials from any other server, and from plain HTTP.
func stayOnHost(next *http.Request, before []*http.Request) error {
	if next.URL.Scheme != "https" || next.URL.Host != before[0].URL.Host || len(before) > 5 {
		return fmt.Errorf("it redirects to %s://%s%s", next.URL.Scheme, next.URL.Host, strings.TrimSuffix(next.URL.Path, "/info/refs"))
	}
	return nil
}

func (c *httpsConversation) ask(method, suffix string, body []byte, answer string) error {
	request, err := http.NewRequestWithContext(c.ctx, method, c.base+suffix, bytes.NewReader(body))
	if err != nil {
		return err
	}
	media := "application/x-" + c.service + "-"
	// Some hosts serve Git only to an agent whose name starts like this.
	request.Header.Set("User-Agent", "git/k3deck")
	if method == http.MethodPost {
		request.Header.Set("Content-Type", media+"request")
		request.Header.Set("Accept", media+answer)
	}
	if c.BearerToken != "" {
		request.Header.Set("Authorization", "Bearer "+c.BearerToken)
	} else if c.Password != "" {
		request.SetBasicAuth(c.Username, c.Password)
	}
	response, err := c.client.Do(request) //nolint:bodyclose // by the next request, or by end
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // callers name the address themselves
	}
	if err != nil {
		return c.explain(err)
	}
	_ = c.body.Close()
	if c.body = response.Body; response.StatusCode != http.StatusOK {
		return c.refusal(response)
	}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), media+answer) {
		return fmt.Errorf("%w (it answers with a page, not as a Git server)", ErrNoRepository)
	}
	if moved := response.Request; moved != nil && method == http.MethodGet {
		c.base, _, _ = strings.Cut(moved.URL.String(), "/info/refs?")
	}
	return nil
}

func (c *httpsConversation) refusal(response *http.Response) error {
	said := fmt.Sprint(response.StatusCode, " ", http.StatusText(response.StatusCode))
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		start, _ := io.ReadAll(io.LimitReader(response.Body, maxComplaint))
		said = strings.TrimSuffix(said+": "+oneLine(string(start)), ": ")
	}
	kind, known := map[int]error{http.StatusUnauthorized: ErrLoginRefused, http.StatusForbidden: ErrLoginRefused, http.StatusNotFound: ErrNoRepository}[response.StatusCode]
	if response.StatusCode == http.StatusForbidden && c.service == receivePack {
		kind = ErrPushRefused
	}
	if !known {
		return errors.New("it answers " + said)
	}
	return fmt.Errorf("%w (it answers %s)", kind, said)
}

func (c *httpsConversation) advertisement() io.Reader  { return c.body }
func (c *httpsConversation) hostKeys() []ssh.PublicKey { return nil }

func (c *httpsConversation) send(request []byte) (io.Reader, error) {
	err := c.ask(http.MethodPost, "/"+c.service, request, "result")
	return c.body, err
}

func (c *httpsConversation) explain(err error) error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	return err
}

func (c *httpsConversation) end() {
	_ = c.body.Close()
	c.cancel()
}
