//go:build lab

package main

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	memberAnnotation  = "etcd.k3s.cattle.io/node-name"
	removeAnnotation  = "etcd.k3s.cattle.io/remove"
	removedAnnotation = "etcd.k3s.cattle.io/removed-node-name"
)

// member is an etcd member as etcd's JSON gateway shows it.
type member struct {
	ID        string
	Name      string // empty until the member has started
	PeerURLs  []string
	IsLearner bool
}

// nodeName is the member's name without its suffix.
func (m member) nodeName() string { return m.Name[:max(0, strings.LastIndex(m.Name, "-"))] }

// memberCall runs list, add, promote or remove, and returns the members after it.
func (s *server) memberCall(ctx context.Context, verb string, request object) ([]member, error) {
	var answer struct{ Members []member }
	err := s.etcd.call(ctx, http.MethodPost, "/v3/cluster/member/"+verb, request, &answer)
	return answer.Members, err
}

// addLearner makes room for a joining server and returns its initial-cluster flag.
func (s *server) addLearner(ctx context.Context, joiner member) (string, error) {
	members, err := s.memberCall(ctx, "list", object{})
	if err != nil {
		return "", err
	}
	added := false // by an earlier try of the same join
	for _, m := range members {
		if m.Name != joiner.Name && m.nodeName() == joiner.nodeName() {
			return "", &statusError{http.StatusConflict, "duplicate node name found, please use a unique name for this node"}
		}
		added = added || m.Name == "" && slices.Equal(m.PeerURLs, joiner.PeerURLs)
	}
	if !added {
		if members, err = s.memberCall(ctx, "add", object{"peerURLs": joiner.PeerURLs, "isLearner": true}); err != nil {
			// Not wrapped: the joiner must retry, whatever status etcd gave.
			return "", errors.New("adding an etcd member: " + err.Error())
		}
	}
	var cluster []string
	for _, m := range members {
		if slices.Equal(m.PeerURLs, joiner.PeerURLs) {
			m.Name = joiner.Name
		}
		cluster = append(cluster, m.Name+"="+m.PeerURLs[0])
	}
	return strings.Join(cluster, ","), nil
}

// promoteLearners gives a joining member its vote. etcd refuses until the learner has caught up.
func (s *server) promoteLearners(ctx context.Context) {
	for pause(ctx, time.Second) {
		members, err := s.memberCall(ctx, "list", object{})
		if err != nil {
			infof("Waiting to list the etcd members: %v", err)
		}
		for _, m := range members {
			if !m.IsLearner || m.Name == "" {
				continue
			}
			if _, err := s.memberCall(ctx, "promote", object{"ID": m.ID}); err != nil {
				infof("Waiting to promote etcd learner %s: %v", m.Name, err)
			}
		}
	}
}

// retireMember removes the member of a Node that was deleted or is annotated for removal.
// A server leaves its own member to the others.
func (s *server) retireMember(ctx context.Context, n node, deleted bool) error {
	annotations := n.Metadata.Annotations
	name := annotations[memberAnnotation]
	requested := annotations[removeAnnotation] == "true" && annotations[removedAnnotation] != name
	if s.etcd == nil || name == "" || n.Metadata.Name == s.nodeName || !deleted && !requested {
		return nil
	}
	err := await(ctx, "to remove etcd member "+name, func() error {
		members, err := s.memberCall(ctx, "list", object{})
		if i := slices.IndexFunc(members, func(m member) bool { return m.Name == name }); i >= 0 {
			infof("Removing %s from etcd", name)
			_, err = s.memberCall(ctx, "remove", object{"ID": members[i].ID})
		}
		return err
	})
	if err != nil || deleted {
		return err
	}
	patch := object{"metadata": object{"annotations": object{removedAnnotation: name}}}
	return s.api.call(ctx, http.MethodPatch, nodesPath+"/"+n.Metadata.Name, patch, nil)
}

func voterCondition() object {
	now := time.Now().UTC().Format(time.RFC3339)
	return object{
		"type": "EtcdIsVoter", "status": "True", "reason": "MemberNotLearner",
		"message":           "Node is a voting member of the etcd cluster",
		"lastHeartbeatTime": now, "lastTransitionTime": now,
	}
}
