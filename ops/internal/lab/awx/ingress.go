//go:build lab

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/lab/podapi"
)

// ingressClass is the one in the chart basics.
const ingressClass = "lab"

type ingress struct {
	Metadata metadata
	Spec     struct {
		IngressClassName string
		TLS              []struct {
			Hosts      []string
			SecretName string
		}
		Rules []struct {
			Host string
			HTTP struct {
				Paths []struct {
					Path    string
					Backend struct{ Service struct{ Name string } }
				}
			}
		}
	}
	Status struct {
		LoadBalancer struct{ Ingress []object }
	}
}

// router is an ingress controller. It asks the API at each request, and so is never behind.
type router struct {
	api *podapi.API
	// fallback is for names that have no certificate.
	fallback tls.Certificate
}

// runBasics plays the storage provisioner, the ingress controller and the way to a Service.
func runBasics() error {
	api, err := podapi.Connect(apiAddress)
	if err != nil {
		return err
	}
	r := router{api: api}
	if r.fallback, err = selfSigned(); err != nil {
		return err
	}
	go repeat(func() error { return errors.Join(provisionVolumes(api), r.publishAddress()) })
	secure := http.Server{Addr: ":443", Handler: r, TLSConfig: &tls.Config{GetCertificate: r.certificate}}
	failed := make(chan error)
	go func() { failed <- http.ListenAndServe(":80", r) }()
	go func() { failed <- http.ListenAndServe(servicesAddress, http.HandlerFunc(r.serveService)) }()
	go func() { failed <- secure.ListenAndServeTLS("", "") }()
	return <-failed
}

func (r router) ingresses() ([]ingress, error) {
	var all list[ingress]
	err := r.api.Get("/apis/networking.k8s.io/v1/ingresses?resourceVersion=0", &all)
	return slices.DeleteFunc(all.Items, func(i ingress) bool { return i.Spec.IngressClassName != ingressClass && i.Spec.IngressClassName != "" }), err
}

func (r router) publishAddress() error {
	all, err := r.ingresses()
	status := object{"status": object{"loadBalancer": object{"ingress": []object{{"ip": firstNode}}}}}
	for _, i := range all {
		if len(i.Status.LoadBalancer.Ingress) == 0 {
			path := "/apis/networking.k8s.io/v1/namespaces/" + i.Metadata.Namespace + "/ingresses/" + i.Metadata.Name + "/status"
			err = errors.Join(err, r.api.Call(http.MethodPatch, path, status, nil))
		}
	}
	return err
}

func (r router) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	log.Printf("%s %s%s tls=%t", request.Method, request.Host, request.URL.Path, request.TLS != nil)
	target, err := r.route(request)
	forward(w, request, target, err)
}

// serveService takes the place of DNS and kube-proxy, for a request whose host is SERVICE.NAMESPACE.
func (r router) serveService(w http.ResponseWriter, request *http.Request) {
	service, namespace, _ := strings.Cut(request.Host, ".")
	target, err := r.readyPod(namespace, service)
	forward(w, request, target, err)
}

func forward(w http.ResponseWriter, request *http.Request, target string, err error) {
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case target == "":
		http.NotFound(w, request)
	default:
		httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: target}).ServeHTTP(w, request)
	}
}

// route returns a pod's address, or nothing if no rule matches.
func (r router) route(request *http.Request) (string, error) {
	all, err := r.ingresses()
	host, _, _ := strings.Cut(request.Host, ":")
	for _, i := range all {
		for _, rule := range i.Spec.Rules {
			for _, path := range rule.HTTP.Paths {
				if (rule.Host == host || rule.Host == "") && strings.HasPrefix(request.URL.Path, path.Path) {
					return r.readyPod(i.Metadata.Namespace, path.Backend.Service.Name)
				}
			}
		}
	}
	return "", err
}

func (r router) readyPod(namespace, service string) (string, error) {
	var found list[struct {
		Ports     []struct{ Port int }
		Endpoints []struct {
			Addresses  []string
			Conditions struct{ Ready bool }
		}
	}]
	if err := r.api.Get("/apis/discovery.k8s.io/v1/namespaces/"+namespace+"/endpointslices?labelSelector=kubernetes.io/service-name="+service, &found); err != nil {
		return "", err
	}
	for _, slice := range found.Items {
		for _, endpoint := range slice.Endpoints {
			if endpoint.Conditions.Ready && len(slice.Ports) > 0 {
				return net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(slice.Ports[0].Port)), nil
			}
		}
	}
	return "", fmt.Errorf("the Service %s has no ready pod", service)
}

func (r router) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	all, err := r.ingresses()
	for _, i := range all {
		for _, entry := range i.Spec.TLS {
			var secret struct{ Data map[string][]byte }
			if slices.Contains(entry.Hosts, hello.ServerName) && r.api.Get("/api/v1/namespaces/"+i.Metadata.Namespace+"/secrets/"+entry.SecretName, &secret) == nil {
				pair, err := tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"])
				return &pair, err
			}
		}
	}
	return &r.fallback, err
}

func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{DNSNames: []string{"default.invalid"}, NotAfter: time.Now().AddDate(1, 0, 0)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{cert}, PrivateKey: key}, err
}
