package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// State is how a lookup ended.
type State string

const (
	Found       State = "found"
	Gone        State = "gone"
	Denied      State = "denied"
	RateLimited State = "rate-limited"
	Unreachable State = "unreachable"
)

// StateOf is Found for nil, and Unreachable for any error that is not a
// registry's answer.
func StateOf(err error) State {
	if err == nil {
		return Found
	}
	if failed, ok := errors.AsType[*failure](err); ok {
		return failed.state
	}
	return Unreachable
}

// failure is a cause in our own words. It quotes no URL and no body, since
// either may hold a credential.
type failure struct {
	state State
	text  string
	cause error
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.cause }

func fail(state State, format string, args ...any) *failure {
	return &failure{state: state, text: fmt.Sprintf(format, args...)}
}

// refusal explains a status that means the same at every step of a lookup.
func refusal(who string, status int, header http.Header) error {
	switch status {
	case http.StatusTooManyRequests:
		return fail(RateLimited, "%s is limiting requests%s", who, limitInWords(header))
	case http.StatusUnauthorized, http.StatusForbidden:
		return fail(Denied, "%s denied access", who)
	}
	return fail(Unreachable, "%s answered %s", who, strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status))))
}

// limitInWords reads Retry-After and Docker Hub's headers, which look like "100;w=21600".
func limitInWords(header http.Header) string {
	var words []string
	count, window, _ := strings.Cut(header.Get("RateLimit-Limit"), ";w=")
	if limit, err := strconv.Atoi(count); err == nil {
		allowed := fmt.Sprintf("%d allowed", limit)
		if seconds, err := strconv.Atoi(window); err == nil {
			allowed += " in " + spanInWords(seconds)
		}
		words = append(words, allowed)
	}
	count, _, _ = strings.Cut(header.Get("RateLimit-Remaining"), ";")
	if left, err := strconv.Atoi(count); err == nil {
		words = append(words, fmt.Sprintf("%d left", left))
	}
	wait, _ := strconv.Atoi(header.Get("Retry-After"))
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		wait = int(time.Until(date).Seconds())
	}
	if wait > 0 {
		words = append(words, "try again in "+spanInWords(wait))
	}
	if len(words) == 0 {
		return ""
	}
	return ": " + strings.Join(words, ", ")
}

func spanInWords(seconds int) string {
	count, unit := seconds, "second"
	switch {
	case seconds >= 3600 && seconds%3600 == 0:
		count, unit = seconds/3600, "hour"
	case seconds >= 60:
		count, unit = (seconds+59)/60, "minute"
	}
	if count != 1 {
		unit += "s"
	}
	return fmt.Sprint(count, " ", unit)
}

// unreachable explains an error that came instead of an answer.
func unreachable(who string, err error) *failure {
	if failed, ok := errors.AsType[*failure](err); ok {
		return failed
	}
	return &failure{state: Unreachable, text: "cannot reach " + who + ": " + networkCause(err), cause: err}
}

func networkCause(err error) string {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	cause := err.Error()
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		cause = "looking up " + dns.Name + ": " + dns.Err
	} else if slow, ok := errors.AsType[net.Error](err); ok && slow.Timeout() {
		cause = "no answer in time"
	} else if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		cause = "TLS: " + strings.TrimPrefix(certificate.Err.Error(), "x509: ")
	} else if call, ok := errors.AsType[*os.SyscallError](err); ok {
		cause = call.Err.Error()
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "proxyconnect" {
		cause = "the proxy: " + cause
	}
	switch {
	case errors.Is(err, context.Canceled):
		return "cancelled"
	case errors.Is(err, http.ErrSchemeMismatch):
		return "it speaks plain HTTP, which needs an http:// endpoint in registries.yaml"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "it closed the connection"
	}
	return shortLine(cause)
}

// shortLine makes another program's words fit for a cell of a table.
func shortLine(text string) string {
	const maxLength = 200
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	if len(runes) > maxLength {
		return string(runes[:maxLength]) + "..."
	}
	return string(runes)
}
