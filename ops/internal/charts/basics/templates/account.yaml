apiVersion: v1
kind: ServiceAccount
metadata: {name: basics}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: basics}
rules:
  - {apiGroups: [""], resources: [persistentvolumeclaims, secrets], verbs: [get, list]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [create]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses, ingresses/status], verbs: [list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: basics}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: basics}
subjects:
  - {kind: ServiceAccount, name: basics, namespace: {{ .Release.Namespace }}}
