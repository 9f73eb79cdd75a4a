apiVersion: v2
name: pinion
description: A replicated DNS resolver that blocks, caches and forwards over pinned DoH, DoT and QUIC
type: application
version: 0.2.0
appVersion: 0.2.0
# For the sleep action in preStop; the image has no shell.
kubeVersion: ">=1.30.0-0"
annotations:
  licenses: Apache-2.0
