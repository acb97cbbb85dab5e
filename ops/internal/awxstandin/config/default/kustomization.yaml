apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: awx
namePrefix: awx-operator-
resources: [../crd, ../rbac, ../manager]
patches:
  - path: manager_auth_proxy_patch.yaml
