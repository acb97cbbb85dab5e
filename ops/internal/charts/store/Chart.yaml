apiVersion: v2
name: store
description: A stand-in application that leaves things behind when it is uninstalled
version: "@VERSION@"
appVersion: "@VERSION@"
