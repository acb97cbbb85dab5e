agent: true
rollOutCiliumPods: false
upgradeCompatibility: null
image: {repository: quay.io/cilium/cilium, tag: "@AGENT_TAG@", pullPolicy: IfNotPresent, override: null}
updateStrategy:
  type: RollingUpdate
  rollingUpdate: {maxUnavailable: 2}

k8sServiceHost: ""
k8sServicePort: ""
k8sClientRateLimit: {qps: null, burst: null}
kubeProxyReplacement: "false"
routingMode: ""
tunnelProtocol: ""
cluster: {name: default}
debug: {enabled: false}
l2announcements: {enabled: false}
cni: {confPath: /etc/cni/net.d}
ipam:
  mode: cluster-pool
  operator:
    clusterPoolIPv4PodCIDRList: [10.0.0.0/8]

operator:
  enabled: true
  replicas: 2
  rollOutPods: false
  image: {repository: quay.io/cilium/operator, tag: "v@VERSION@", pullPolicy: IfNotPresent, override: null}

envoy:
  enabled: null # on, unless upgradeCompatibility is below 1.16
  rollOutPods: false
  image: {repository: quay.io/cilium/cilium-envoy, tag: "v@VERSION@", pullPolicy: IfNotPresent, override: null}

hubble:
  enabled: true
  relay:
    enabled: false
    image: {repository: quay.io/cilium/hubble-relay, tag: "v@VERSION@", pullPolicy: IfNotPresent, override: null}

preflight:
  enabled: false
  image: {repository: quay.io/cilium/cilium, tag: "v@VERSION@", pullPolicy: IfNotPresent, override: null}
