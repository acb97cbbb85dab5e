package awxstandin

import (
	"cmp"
	"strings"

	"sigs.k8s.io/yaml"
)

func (r *run) applyService() error {
	port := fields{"name": "http", "port": 80, "protocol": "TCP", "targetPort": WebPort}
	serviceType := cmp.Or(map[string]string{"nodeport": "NodePort", "loadbalancer": "LoadBalancer"}[strings.ToLower(r.text("service_type"))], "ClusterIP")
	if serviceType == "NodePort" && r.spec["nodeport_port"] != nil {
		port["nodePort"] = r.spec["nodeport_port"]
	}
	return r.apply(services, r.name+"-service", fields{"spec": fields{"type": serviceType, "selector": r.selector("web"), "ports": []fields{port}}})
}

// applyIngress leaves an Ingress that is no longer wanted, as the real operator does.
func (r *run) applyIngress() error {
	if !strings.EqualFold(r.text("ingress_type"), "ingress") {
		return nil
	}
	hosts := r.items("ingress_hosts")
	if len(hosts) == 0 {
		hosts = []fields{{"hostname": r.text("hostname"), "tls_secret": r.text("ingress_tls_secret")}}
	}
	route := fields{"paths": []fields{{"path": cmp.Or(r.text("ingress_path"), "/"), "pathType": cmp.Or(r.text("ingress_path_type"), "Prefix"),
		"backend": fields{"service": fields{"name": r.name + "-service", "port": fields{"number": 80}}}}}}
	var rules, certificates []fields
	for _, host := range hosts {
		rules = append(rules, fields{"host": textAt(host, "hostname"), "http": route})
		if secret := textAt(host, "tls_secret"); secret != "" {
			certificates = append(certificates, fields{"hosts": []any{host["hostname"]}, "secretName": secret})
		}
	}
	spec, metadata := fields{"rules": rules}, fields{}
	if len(certificates) > 0 {
		spec["tls"] = certificates
	}
	if class := r.text("ingress_class_name"); class != "" {
		spec["ingressClassName"] = class
	}
	if text := r.text("ingress_annotations"); text != "" {
		var annotations fields
		if err := yaml.Unmarshal([]byte(text), &annotations); err != nil {
			return err
		}
		metadata["annotations"] = annotations
	}
	return r.apply(ingresses, r.name+"-ingress", fields{"metadata": metadata, "spec": spec})
}
