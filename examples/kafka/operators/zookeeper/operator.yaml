apiVersion: kudo.dev/v1beta1
name: zookeeper
description: A ZooKeeper ensemble on the official image, without authentication or TLS.
operatorVersion: 0.1.0
appVersion: 3.9.3
kudoVersion: 0.19.0
kubernetesVersion: 1.21.0
tasks:
  - name: servers
    kind: Apply
    spec:
      resources: [service.yaml, budget.yaml, statefulset.yaml]
  - name: check-quorum
    kind: Apply
    spec:
      resources: [quorum.yaml]
  - name: remove-check
    kind: Delete
    spec:
      resources: [quorum.yaml]
plans:
  deploy:
    strategy: serial
    phases:
      - name: ensemble
        strategy: serial
        steps:
          - name: servers
            tasks: [servers]
          - name: check-quorum
            tasks: [check-quorum]
          - name: remove-check
            tasks: [remove-check]
