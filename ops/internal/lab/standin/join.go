//go:build lab

package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
)

const secretsPath = "/api/v1/namespaces/kube-system/secrets"

// joinRequest is what every node, a server too, sends at each start.
type joinRequest struct {
	NodeName, NodePassword string
	NodeIPs                []string
}

type joinAnswer struct {
	Settings                                  clusterSettings
	ClientCA                                  []byte
	KubeletClient, KubeletServing, Controller keyPair
}

// serveJoin admits a node that has a token or its earlier kubelet certificate.
func (s *server) serveJoin(r *http.Request) (any, error) {
	var request joinRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return nil, err
	}
	user := "system:node:" + request.NodeName
	cert := s.caller(r)
	known := cert != nil && cert.Subject.CommonName == user
	if !known && !hasPassword(r, s.token.password) && !hasPassword(r, s.agentPassword) {
		return nil, errUnauthorized
	}
	if err := s.checkNodePassword(r.Context(), request); err != nil {
		return nil, err
	}
	kubelet, kubeletErr := s.cas[clientCA].issue(clientCert(user, "system:nodes"))
	serving, servingErr := s.cas[serverCA].issue(servingCert(request.NodeName, append(request.NodeIPs, request.NodeName)))
	controller, controllerErr := s.cas[clientCA].issue(clientCert(controllerUser))
	return joinAnswer{
		Settings: s.settings, ClientCA: s.cas[clientCA].Cert,
		KubeletClient: kubelet, KubeletServing: serving, Controller: controller,
	}, errors.Join(kubeletErr, servingErr, controllerErr)
}

func passwordSecret(nodeName string) string { return nodeName + ".node-password.k3s" }

// checkNodePassword ties a node name to the first password that came with it.
func (s *server) checkNodePassword(ctx context.Context, request joinRequest) error {
	name, hash := passwordSecret(request.NodeName), hashOf([]byte(request.NodePassword))
	err := create(ctx, s.api, secretsPath, object{"metadata": object{"name": name}, "stringData": object{"hash": hash}})
	if err != nil {
		return err
	}
	var secret struct{ Data map[string][]byte }
	if err := s.api.get(ctx, secretsPath+"/"+name, &secret); err != nil {
		return err
	}
	if string(secret.Data["hash"]) != hash {
		return &statusError{http.StatusForbidden, "Node password rejected, duplicate hostname or contents of '" +
			nodePasswordFile + "' may not match server node-passwd entry"}
	}
	return nil
}
