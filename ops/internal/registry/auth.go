package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const (
	basic  = "basic"
	bearer = "bearer"

	// defaultTokenSeconds is the protocol's life for a token that states none.
	defaultTokenSeconds = 60
	helperTimeout       = 5 * time.Second
)

var challengeParameter = regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^\s,]*))`)

// challengeIn reads how a 401 asks for credentials. A token is preferred.
func (h *host) challengeIn(got answer) *transport.Challenge {
	if got.status != http.StatusUnauthorized {
		return nil
	}
	var challenge *transport.Challenge
	for _, line := range got.header.Values("WWW-Authenticate") {
		scheme, rest, _ := strings.Cut(line, " ")
		if scheme = strings.ToLower(scheme); scheme != bearer && (scheme != basic || challenge != nil) {
			continue
		}
		challenge = &transport.Challenge{Scheme: scheme, Parameters: map[string]string{}, Insecure: h.url.Scheme == "http"}
		for _, match := range challengeParameter.FindAllStringSubmatch(rest, -1) {
			key := strings.ToLower(match[1])
			challenge.Parameters[key] = cmp.Or(challenge.Parameters[key], match[2], match[3])
		}
	}
	return challenge
}

// login is the credentials for a host, which may be none.
type login struct {
	authn.AuthConfig
	// fromDocker credentials are only the user's, so a public image is tried without them too.
	fromDocker bool
	// story ends the text of a denial.
	story   string
	expires time.Time
}

func (l login) expiry() time.Time { return l.expires }

func (c *Client) login(ctx context.Context, h *host) (login, error) {
	switch {
	case h.config.auth != authn.AuthConfig{}:
		return login{AuthConfig: h.config.auth, story: "is closed to the login in registries.yaml"}, nil
	case c.Anonymous:
		return login{story: "is private"}, nil
	}
	return c.logins.get(ctx, h.name, func() (login, error) {
		// The keychain cannot be interrupted, and a helper may wait for a passphrase.
		result := make(chan login, 1)
		go func() { result <- dockerLogin(h.name) }()
		var found login
		select {
		case found = <-result:
		case <-time.After(helperTimeout):
			found = brokenLogin("the credential helper did not answer")
		case <-ctx.Done():
			return login{}, ctx.Err()
		}
		// The user may run docker login and come back.
		found.expires = time.Now().Add(refusalLife)
		return found, nil
	})
}

func dockerLogin(hostname string) login {
	registry, err := name.NewRegistry(hostname)
	if err != nil {
		return brokenLogin(err.Error())
	}
	authenticator, err := authn.DefaultKeychain.Resolve(registry)
	if err != nil {
		// What a helper printed follows, and could be a secret.
		cause, _, _ := strings.Cut(err.Error(), ", out:")
		return brokenLogin(cause)
	}
	if authenticator == authn.Anonymous {
		return login{story: "needs docker login " + hostname}
	}
	config, err := authenticator.Authorization()
	if err != nil {
		return brokenLogin(err.Error())
	}
	return login{AuthConfig: *config, fromDocker: true, story: "is closed to your Docker login"}
}

func brokenLogin(cause string) login {
	return login{story: "needs your Docker credentials, which could not be read: " + shortLine(cause)}
}

// basicCredentials is user:password in base64, or "".
func basicCredentials(config authn.AuthConfig) string {
	if config.Username == "" || config.Password == "" {
		return config.Auth
	}
	return base64.StdEncoding.EncodeToString([]byte(config.Username + ":" + config.Password))
}

// grant is what opens one repository.
type grant struct {
	// authorization is the header's value, if there is one to send.
	authorization string
	// optional is set if the request is worth repeating without it.
	optional bool
	story    string
	expires  time.Time
}

func (g grant) expiry() time.Time { return g.expires }

// denied allows for the big registries, which hide whether a repository exists.
func (h *host) denied(story string) error {
	return fail(Denied, "%s denied access: the repository does not exist or %s", h.label(), cmp.Or(story, "is private"))
}

func (c *Client) authorize(ctx context.Context, h *host, repository string, challenge *transport.Challenge) (grant, error) {
	if challenge == nil {
		return grant{}, nil
	}
	return c.grants.get(ctx, h.label()+" "+h.url.String()+" "+repository, func() (grant, error) {
		as, err := c.login(ctx, h)
		if err != nil {
			return grant{}, err
		}
		if as.RegistryToken == "" && challenge.Scheme == bearer {
			granted, err := h.exchange(ctx, repository, challenge, as)
			if as.fromDocker && StateOf(err) == Denied {
				return h.exchange(ctx, repository, challenge, login{story: "needs a new docker login, as yours was refused"})
			}
			return granted, err
		}
		granted := grant{optional: as.fromDocker, story: as.story, expires: as.expires}
		if as.RegistryToken != "" {
			granted.authorization = "Bearer " + as.RegistryToken
		} else if credentials := basicCredentials(as.AuthConfig); credentials != "" {
			granted.authorization = "Basic " + credentials
		}
		return granted, nil
	})
}

// exchange gets a token to pull from one repository.
func (h *host) exchange(ctx context.Context, repository string, challenge *transport.Challenge, as login) (grant, error) {
	registry, err := name.NewRegistry(h.url.Host)
	if err != nil {
		return grant{}, unreachable(h.label(), err)
	}
	service := &tokenService{host: h}
	token, err := transport.Exchange(ctx, registry, authn.FromConfig(as.AuthConfig), service, []string{"repository:" + repository + ":pull"}, challenge)
	if err != nil {
		return grant{}, service.explain(err, as)
	}
	life := time.Duration(cmp.Or(max(token.ExpiresIn, 0), defaultTokenSeconds)) * time.Second
	return grant{
		authorization: "Bearer " + cmp.Or(token.AccessToken, token.Token),
		story:         as.story,
		// By the wall clock, which runs on while a laptop sleeps.
		expires: time.Now().Round(0).Add(life - life/4),
	}, nil
}

// tokenService keeps the last response's status and headers, which the library's errors leave out.
type tokenService struct {
	host *host
	last answer
}

func (s *tokenService) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.host.RoundTrip(request)
	if err == nil {
		s.last = answer{status: response.StatusCode, header: response.Header}
	}
	return response, err
}

func (s *tokenService) explain(err error, as login) error {
	who := "the token service of " + s.host.label()
	if _, ok := errors.AsType[*url.Error](err); ok {
		return unreachable(who, err)
	}
	refused, _ := errors.AsType[*transport.Error](err)
	switch status := s.last.status; {
	case status == 0:
		return fail(Unreachable, "%s names a token service that is not safe to ask: %s", s.host.label(), shortLine(err.Error()))
	case status == http.StatusOK:
		return fail(Unreachable, "%s sent no token", who)
	case status == http.StatusUnauthorized, status == http.StatusForbidden,
		status == http.StatusBadRequest && as.IdentityToken != "": // OAuth's answer to an expired one.
		return s.host.denied(as.story)
	case status == http.StatusNotFound && refused != nil && saysUnknown(refused.Errors):
		return fail(Gone, "%s has no such repository", s.host.label())
	}
	return refusal(who, s.last.status, s.last.header)
}
