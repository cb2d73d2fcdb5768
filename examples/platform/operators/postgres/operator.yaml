apiVersion: kudo.dev/v1beta1
name: postgres
description: One PostgreSQL server on the official image, without backups.
operatorVersion: 0.2.0
appVersion: "17.6"
kudoVersion: 0.19.0
kubernetesVersion: 1.21.0
tasks:
  - name: server
    kind: Apply
    spec:
      resources: [service.yaml, statefulset.yaml]
plans:
  deploy:
    strategy: serial
    phases:
      - name: server
        strategy: serial
        steps:
          - name: server
            tasks: [server]
