apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: awxs.awx.ansible.com
spec:
  group: awx.ansible.com
  names: {kind: AWX, listKind: AWXList, plural: awxs, singular: awx}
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
              properties:
                admin_email: {type: string}
                admin_password_secret: {type: string}
                admin_user: {type: string, default: admin}
                annotations: {type: string}
                auto_upgrade: {type: boolean, default: true}
                bundle_cacert_secret: {type: string}
                control_plane_ee_image: {type: string}
                create_preload_data: {type: boolean, default: true}
                csrf_cookie_secure: {type: string}
                ee_extra_env: {type: string}
                ee_images: {type: array, items: {type: object, properties: {name: {type: string}, image: {type: string}}}}
                ee_pull_credentials_secret: {type: string}
                ee_resource_requirements: {type: object, properties: {requests: {type: object, additionalProperties: {type: string}}, limits: {type: object, additionalProperties: {type: string}}}}
                extra_settings: {type: array, items: {type: object, properties: {setting: {type: string}, value: {x-kubernetes-preserve-unknown-fields: true}}}}
                extra_volumes: {type: string}
                garbage_collect_secrets: {type: boolean, default: false}
                hostname: {type: string}
                image: {type: string}
                image_pull_policy: {type: string, default: IfNotPresent, enum: [Always, always, Never, never, IfNotPresent, ifnotpresent]}
                image_pull_secrets: {type: array, items: {type: string}}
                image_version: {type: string}
                ingress_annotations: {type: string}
                ingress_class_name: {type: string}
                ingress_hosts: {type: array, items: {type: object, properties: {hostname: {type: string}, tls_secret: {type: string}}}}
                ingress_path: {type: string}
                ingress_path_type: {type: string}
                ingress_tls_secret: {type: string}
                ingress_type: {type: string, enum: [none, Ingress, ingress, Route, route]}
                init_container_extra_commands: {type: string}
                init_container_image: {type: string}
                init_container_image_version: {type: string}
                init_container_resource_requirements: {type: object, properties: {requests: {type: object, additionalProperties: {type: string}}, limits: {type: object, additionalProperties: {type: string}}}}
                init_projects_container_image: {type: string}
                metrics_utility_console_enabled: {type: boolean, default: false}
                metrics_utility_enabled: {type: boolean, default: false}
                metrics_utility_image: {type: string}
                metrics_utility_image_version: {type: string}
                no_log: {type: boolean, default: true}
                node_selector: {type: string}
                nodeport_port: {type: integer}
                postgres_configuration_secret: {type: string}
                postgres_data_volume_init: {type: boolean}
                postgres_image: {type: string}
                postgres_image_version: {type: string}
                postgres_resource_requirements: {type: object, properties: {requests: {type: object, additionalProperties: {type: string}}, limits: {type: object, additionalProperties: {type: string}}}}
                postgres_security_context_settings: {type: object, x-kubernetes-preserve-unknown-fields: true}
                postgres_storage_class: {type: string}
                postgres_storage_requirements: {type: object, properties: {requests: {type: object, properties: {storage: {type: string}}}}}
                projects_existing_claim: {type: string}
                projects_persistence: {type: boolean, default: false}
                projects_storage_access_mode: {type: string, default: ReadWriteMany}
                projects_storage_class: {type: string}
                projects_storage_size: {type: string, default: 8Gi}
                redis_image: {type: string}
                redis_image_version: {type: string}
                redis_resource_requirements: {type: object, properties: {requests: {type: object, additionalProperties: {type: string}}, limits: {type: object, additionalProperties: {type: string}}}}
                replicas: {type: integer, default: 1}
                rsyslog_resource_requirements: {type: object, properties: {requests: {type: object, additionalProperties: {type: string}}, limits: {type: object, additionalProperties: {type: string}}}}
                secret_key_secret: {type: string}
                security_context_settings: {type: object, x-kubernetes-preserve-unknown-fields: true}
                service_annotations: {type: string}
                service_type: {type: string, enum: [LoadBalancer, loadbalancer, ClusterIP, clusterip, NodePort, nodeport]}
                session_cookie_secure: {type: string}
                task_extra_env: {type: string}
                task_replicas: {type: integer}
                task_resource_requirements: {type: object, properties: {requests: {type: object, additionalProperties: {type: string}}, limits: {type: object, additionalProperties: {type: string}}}}
                tolerations: {type: string}
                web_extra_env: {type: string}
                web_replicas: {type: integer}
                web_resource_requirements: {type: object, properties: {requests: {type: object, additionalProperties: {type: string}}, limits: {type: object, additionalProperties: {type: string}}}}
            status:
              type: object
              properties:
                URL: {type: string}
                adminPasswordSecret: {type: string}
                adminUser: {type: string}
                broadcastWebsocketSecret: {type: string}
                image: {type: string}
                postgresConfigurationSecret: {type: string}
                secretKeySecret: {type: string}
                version: {type: string}
                conditions:
                  type: array
                  items:
                    type: object
                    properties: {type: {type: string}, status: {type: string}, reason: {type: string}, lastTransitionTime: {type: string}}
