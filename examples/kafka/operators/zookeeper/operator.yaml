apiVersion: kudo.dev/v1beta1
name: zookeeper
description: A ZooKeeper ensemble on the official image, without authentication, ACLs or TLS.
operatorVersion: 0.2.0
# 3.9.3 can lose writes when a server that had fallen behind comes to lead (ZOOKEEPER-4925).
appVersion: 3.9.4
kudoVersion: 0.19.0
kubernetesVersion: 1.21.0
tasks:
  - name: common
    kind: Apply
    spec:
      resources: [service.yaml, budget.yaml, start.yaml, reconfigure.yaml]
  - name: servers
    kind: Apply
    spec:
      resources: [size.yaml, statefulset.yaml]
  - name: run-job
    kind: Apply
    spec:
      resources: [quorum.yaml]
  - name: remove-job
    kind: Delete
    spec:
      resources: [quorum.yaml]
plans:
  # Who votes is the ensemble's own decision, which it commits like any write. A
  # server loses its vote before its pod goes, and gets one only once it serves.
  deploy:
    strategy: serial
    phases:
      - name: ensemble
        strategy: serial
        steps:
          # An interrupted plan may have left its Job, with another NODE_COUNT.
          - name: prepare
            tasks: [common, remove-job]
          - name: retire
            tasks: [run-job]
          - name: after-retire
            tasks: [remove-job]
          - name: servers
            tasks: [servers]
          - name: admit
            tasks: [run-job]
          - name: after-admit
            tasks: [remove-job]
