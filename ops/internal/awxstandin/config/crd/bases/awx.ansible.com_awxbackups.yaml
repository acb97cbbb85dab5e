apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: awxbackups.awx.ansible.com
spec:
  group: awx.ansible.com
  names: {kind: AWXBackup, listKind: AWXBackupList, plural: awxbackups, singular: awxbackup}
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
                backup_pvc: {type: string}
                backup_storage_class: {type: string}
                backup_storage_requirements: {type: string}
                clean_backup_on_delete: {type: boolean}
                deployment_name: {type: string}
                image_pull_policy: {type: string, default: IfNotPresent, enum: [Always, always, Never, never, IfNotPresent, ifnotpresent]}
                no_log: {type: boolean, default: true}
                postgres_image: {type: string}
                postgres_image_version: {type: string}
            status:
              type: object
              properties:
                backupClaim: {type: string}
                backupDirectory: {type: string}
                conditions:
                  type: array
                  items:
                    type: object
                    properties: {type: {type: string}, status: {type: string}, reason: {type: string}, lastTransitionTime: {type: string}}
