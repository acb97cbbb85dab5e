apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: awxmeshingresses.awx.ansible.com
spec:
  group: awx.ansible.com
  names: {kind: AWXMeshIngress, listKind: AWXMeshIngressList, plural: awxmeshingresses, singular: awxmeshingress}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [deployment_name]
              properties:
                deployment_name: {type: string}
                external_hostname: {type: string}
                ingress_type: {type: string}
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties: {type: {type: string}, status: {type: string}, reason: {type: string}, lastTransitionTime: {type: string}}
