package sshconfig

import (
	"context"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

const execTimeout = 10 * time.Second

// MatchList reports whether name fits one of OpenSSH's patterns, and none of
// those that start with "!".
func MatchList(patterns []string, name string) bool {
	found := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchPattern(pattern, name) {
			if negated {
				return false
			}
			found = true
		}
	}
	return found
}

// matchPattern knows * and ? only: brackets are ordinary, as in "[host]:2222".
func matchPattern(pattern, name string) bool {
	star, resume := -1, 0
	p := 0
	for n := 0; n < len(name); {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, n
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p++
			n++
		case star >= 0:
			resume++
			p, n = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// matches evaluates a Match line against what has been resolved so far.
func (r *resolver) matches(line Option) (bool, error) {
	all := true
	for words := line.Args; len(words) > 0; {
		criterion, value, hasValue := strings.Cut(words[0], "=")
		criterion, negated := strings.CutPrefix(strings.ToLower(criterion), "!")
		words = words[1:]
		if !hasValue && criterion != "all" && criterion != "canonical" && criterion != "final" {
			if len(words) == 0 {
				return false, line.Errorf("give it one", "Match %s has no value", criterion)
			}
			value, words = words[0], words[1:]
		}
		if criterion == "exec" && !all {
			continue // a command runs only when it can decide the matter
		}
		holds, err := r.holds(line, criterion, value)
		if err != nil {
			return false, err
		}
		all = all && holds != negated
	}
	return all, nil
}

func (r *resolver) holds(line Option, criterion, value string) (bool, error) {
	patterns := strings.Split(value, ",")
	hostPatterns := strings.Split(strings.ToLower(value), ",")
	switch criterion {
	case "all":
		return true, nil
	case "final":
		r.wantsFinalPass = true
		return r.finalPass, nil
	case "canonical":
		return r.finalPass, nil
	case "host":
		return MatchList(hostPatterns, strings.ToLower(r.HostName())), nil
	case "originalhost":
		return MatchList(hostPatterns, strings.ToLower(r.alias)), nil
	case "user":
		return MatchList(patterns, r.User()), nil
	case "localuser":
		return MatchList(patterns, localUser()), nil
	case "tagged":
		return MatchList(patterns, r.Value("tag")), nil
	case "sessiontype":
		return MatchList(patterns, "exec"), nil
	case "localnetwork":
		return onLocalNetwork(patterns), nil
	case "exec":
		return r.succeeds(line, value)
	}
	r.warn(line, "Match "+criterion+" is not understood, so its block is skipped", "put what the nodes need in a Host block")
	r.skipBlock = true
	return false, nil
}

func onLocalNetwork(networks []string) bool {
	addresses, _ := net.InterfaceAddrs() // with none known, no network is local
	return slices.ContainsFunc(addresses, func(address net.Addr) bool {
		own, err := netip.ParsePrefix(address.String())
		return err == nil && slices.ContainsFunc(networks, func(network string) bool {
			prefix, err := netip.ParsePrefix(network)
			return err == nil && prefix.Contains(own.Addr())
		})
	})
}

// succeeds runs the command of a Match exec, once however many hosts ask.
func (r *resolver) succeeds(line Option, command string) (bool, error) {
	command, err := r.expand(line, command, intoCommand)
	if err != nil {
		return false, err
	}
	result, _ := r.config.execResults.LoadOrStore(command, sync.OnceValues(func() (bool, error) {
		ctx, cancel := context.WithTimeout(context.Background(), execTimeout)
		defer cancel()
		err := exec.CommandContext(ctx, "/bin/sh", "-c", command).Run()
		if ctx.Err() != nil {
			return false, line.Errorf("make it quicker, or name another file with --ssh-config", "Match exec did not end within %s", execTimeout)
		}
		return err == nil, nil
	}))
	return result.(func() (bool, error))()
}
