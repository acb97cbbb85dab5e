package sshhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	methodKey         = "publickey"
	methodInteractive = "keyboard-interactive"
	methodPassword    = "password"
)

var (
	passwordPrompt = regexp.MustCompile(`(?i)password`)
	oneTimePrompt  = regexp.MustCompile(`(?i)one.time|otp|oath|token|code\b|factor|new password`)
)

// login is one handshake's proof of who we are. It keeps what it tried, so
// that a refusal can be explained.
type login struct {
	ctx    context.Context
	pool   *Pool
	target *target
	clock  *deadline

	nextKey  func() (offer, bool)
	stopKeys func()
	agent    agentKeys

	begun         bool
	serverMethods []string
	stepsPassed   int
	tried         map[string]bool // methods used up in this step

	offered      []string
	notes        []string // why a key could not be used
	keyLocked    bool     // for want of its passphrase
	password     string   // the one that was sent
	passwordGood bool
	answeredCode bool
	waited       bool  // on the operator, for whom sshd may not have waited
	unanswered   error // why a question got no answer
	stopped      error // ends the log-in, which cannot go on after half a dialogue
}

func (p *Pool) newLogin(ctx context.Context, clock *deadline, t *target) *login {
	if t.batchMode {
		ctx = remote.WithoutQuestions(ctx)
	}
	l := &login{ctx: ctx, pool: p, target: t, clock: clock, tried: map[string]bool{}}
	l.agent.socket = p.agents.current(t.agentSocket)
	l.nextKey, l.stopKeys = iter.Pull(l.offers)
	return l
}

func (l *login) close() {
	l.stopKeys()
	l.agent.close()
}

// next chooses what to try, one key at a time. Returning nothing ends the log-in.
func (l *login) next(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	l.begun, l.serverMethods = true, state.AllowedMethods
	if l.stopped != nil {
		return nil, l.stopped
	}
	if passed := len(state.PartialSuccessMethods); passed > l.stepsPassed {
		l.stepsPassed, l.offered = passed, nil
		l.passwordGood = l.password != ""
		l.answeredCode = false
		clear(l.tried)
	}
	for _, method := range l.target.methods {
		if !slices.Contains(state.AllowedMethods, method) || l.tried[method] {
			continue
		}
		if method == methodKey {
			if key, ok := l.nextKey(); ok {
				l.offered = append(l.offered, key.name)
				return ssh.PublicKeys(key), nil
			}
			continue
		}
		l.tried[method] = true
		if l.password != "" && !l.passwordGood {
			continue // refused once; the other method asks for the same password
		}
		if method == methodInteractive {
			return ssh.KeyboardInteractive(l.converse), nil
		}
		return ssh.PasswordCallback(l.sendPassword), nil
	}
	return nil, nil
}

// ask keeps the time that a question takes off the connect deadline.
func (l *login) ask(ask func() (string, error)) (string, error) {
	defer l.clock.suspend()()
	asked := l.pool.prompter.asked.Load()
	text, err := ask()
	l.waited = l.waited || l.pool.prompter.asked.Load() != asked
	l.unanswered = cmp.Or(l.unanswered, err)
	return text, err
}

// passwordKey makes a typed password serve a user on every node, but keeps a
// jump host's apart.
func (l *login) passwordKey() string {
	if l.target.isJump {
		return "login " + l.target.place()
	}
	return "login " + l.target.user
}

func (l *login) sendPassword() (string, error) {
	password := strings.TrimRight(l.target.password, "\r\n")
	if password == "" {
		text := "SSH password for " + l.target.place()
		if !l.target.isJump {
			text += ", and for that user on the other nodes"
		}
		password, l.stopped = l.ask(func() (string, error) {
			return l.pool.prompter.askOnce(l.ctx, l.passwordKey(), report.Question{ID: "ssh-password", Text: text})
		})
	}
	l.password = password
	if l.stopped == nil && password == l.target.link.refusedPassword {
		l.stopped = errors.New("the password was refused before")
	}
	return password, l.stopped
}

// converse answers keyboard-interactive prompts: a password, a one-time code or both.
func (l *login) converse(_, instruction string, prompts []string, echoes []bool) ([]string, error) {
	answers := make([]string, len(prompts))
	for i, prompt := range prompts {
		if l.password == "" && !echoes[i] && passwordPrompt.MatchString(prompt) && !oneTimePrompt.MatchString(prompt) {
			answers[i], l.stopped = l.sendPassword()
		} else {
			question := report.Question{ID: "ssh-prompt", Text: l.target.place() + " asks: " + oneLine(instruction+" "+prompt), Secret: !echoes[i]}
			answers[i], l.stopped = l.ask(func() (string, error) { return l.pool.prompter.askEachTime(l.ctx, question) })
			l.pool.options.Secrets.Add(answers[i])
			l.answeredCode = true
		}
		if l.stopped != nil {
			return nil, l.stopped
		}
	}
	return answers, nil
}

func (l *login) succeeded() { l.judgePassword(true) }

func (l *login) judgePassword(worked bool) {
	if l.password != "" && l.target.password == "" {
		l.pool.prompter.judge(l.passwordKey(), l.password, worked)
	}
	// With a code in the same dialogue, it may be the code that was wrong.
	if l.password != "" && !worked && !l.answeredCode {
		l.target.link.refusedPassword = l.password
	}
}

// explain says why the log-in failed, and remembers a password that was refused.
func (l *login) explain(err error) error {
	keys := strings.Join(l.offered, ", ")
	keySetting, passwordSource := "ansible_ssh_private_key_file", "set ansible_password"
	if l.target.account != nil {
		keySetting = l.target.account.KeySetting
	}
	says := func(phrase string) bool { return strings.Contains(strings.ToLower(err.Error()), phrase) }
	switch {
	case l.password == "" && (says("too many authentication") || isHangUp(err) && len(l.offered) >= 3 && !l.waited):
		return fmt.Errorf("the server hung up because too many keys were offered (%s); name the right one in %s, or in IdentityFile with IdentitiesOnly yes", keys, keySetting)
	case isHangUp(err) && l.stopped == nil:
		failure := unreachable("the server closed the connection during log-in; see sshd's log on that host")
		failure.mayPass = l.waited
		return failure
	}
	var causes []string
	if l.target.isJump {
		keySetting, passwordSource = "its IdentityFile", "type the password in a terminal"
	}
	advice := "check the user name and its authorized_keys, or name the right key in " + keySetting
	if l.target.account != nil {
		advice = "add your key at the server, or name the right one in " + keySetting
	}
	if len(l.offered) > 0 {
		causes = append(causes, "no key was accepted (offered: "+keys+")")
	} else if l.stepsPassed == 0 && slices.Contains(l.serverMethods, methodKey) && slices.Contains(l.target.methods, methodKey) {
		causes = append(causes, "there is no key to offer")
	}
	causes = append(causes, l.notes...)
	switch {
	case l.answeredCode && l.stopped == nil:
		l.judgePassword(l.passwordGood)
		causes, advice = append(causes, "the answer to its prompt was refused"), "try again"
	case l.answeredCode:
		causes, advice = append(causes, "it prompts for a code or another answer"), "run k3deck in a terminal and answer it"
	case l.password != "" && !l.passwordGood:
		l.judgePassword(false)
		causes, advice = append(causes, "the password was refused"), "check the user name, and "+passwordSource
	case l.keyLocked:
		advice = "load the key with ssh-add, or type the passphrase in a terminal"
	case l.stopped != nil:
		causes, advice = append(causes, "it would take a password"), advice+", or "+passwordSource
	case len(causes) == 0:
		causes, advice = []string{"it wants " + oneLine(strings.Join(l.serverMethods, " or "))}, "enable publickey or password on both sides"
	}
	if says("disconnect") {
		causes = append(causes, oneLine(strings.TrimPrefix(err.Error(), "ssh: handshake failed: ssh: ")))
	}
	if l.unanswered != nil {
		return fmt.Errorf("cannot log in: %s, and %w; %s", strings.Join(causes, ", "), l.unanswered, advice)
	}
	return fmt.Errorf("cannot log in: %s; %s", strings.Join(causes, ", "), advice)
}
