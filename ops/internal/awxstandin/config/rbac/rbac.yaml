apiVersion: v1
kind: ServiceAccount
metadata: {name: $(PREFIX)controller-manager, namespace: $(NAMESPACE)}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: $(PREFIX)awx-manager-role, namespace: $(NAMESPACE)}
rules:
  - apiGroups: ["", apps, batch, networking.k8s.io]
    resources: [pods, secrets, services, serviceaccounts, persistentvolumeclaims, deployments, statefulsets, jobs, cronjobs, ingresses]
    verbs: [get, list, watch, create, patch, delete]
  - {apiGroups: [awx.ansible.com], resources: ["*"], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: $(PREFIX)awx-manager-rolebinding, namespace: $(NAMESPACE)}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: $(PREFIX)awx-manager-role}
subjects: [{kind: ServiceAccount, name: $(PREFIX)controller-manager, namespace: $(NAMESPACE)}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $(PREFIX)proxy-role}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $(PREFIX)proxy-rolebinding}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $(PREFIX)proxy-role}
subjects: [{kind: ServiceAccount, name: $(PREFIX)controller-manager, namespace: $(NAMESPACE)}]
---
apiVersion: v1
kind: Service
metadata:
  name: $(PREFIX)controller-manager-metrics-service
  namespace: $(NAMESPACE)
  labels: {control-plane: controller-manager}
spec:
  selector: {control-plane: controller-manager}
  ports: [{name: https, port: 8443, protocol: TCP, targetPort: https}]
