apiVersion: v2
name: viewcast
description: A state-replication relay for multiplayer games
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
