apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: awxrestores.awx.ansible.com
spec:
  group: awx.ansible.com
  names: {kind: AWXRestore, listKind: AWXRestoreList, plural: awxrestores, singular: awxrestore}
  scope: Namespaced
  versions:
    - name: v1beta1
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
                backup_dir: {type: string}
                backup_name: {type: string}
                backup_pvc: {type: string}
                deployment_name: {type: string}
                force_drop_db: {type: boolean, default: false}
                image_pull_policy: {type: string, default: IfNotPresent, enum: [Always, always, Never, never, IfNotPresent, ifnotpresent]}
                no_log: {type: boolean, default: true}
                postgres_image: {type: string}
                postgres_image_version: {type: string}
                spec_overrides: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                restoreComplete: {type: boolean}
                conditions:
                  type: array
                  items:
                    type: object
                    properties: {type: {type: string}, status: {type: string}, reason: {type: string}, lastTransitionTime: {type: string}}
