apiVersion: v2
name: web
description: A stand-in application without state
version: "@VERSION@"
appVersion: "@VERSION@"
