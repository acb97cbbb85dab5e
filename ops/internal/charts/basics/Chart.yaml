apiVersion: v2
name: basics
description: Stand-ins for the storage provisioner and the ingress controller that come with k3s
version: "@VERSION@"
appVersion: "@VERSION@"
