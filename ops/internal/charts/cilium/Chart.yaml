apiVersion: v2
name: cilium
description: A stand-in for Cilium's chart, with its object names and value keys
version: "@VERSION@"
appVersion: "@VERSION@"
kubeVersion: ">= 1.21.0-0"
