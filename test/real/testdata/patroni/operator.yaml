apiVersion: kudo.dev/v1beta1
name: patroni
description: Two PostgreSQL servers that elect their primary in ZooKeeper.
operatorVersion: 0.1.0
appVersion: "3"
kudoVersion: 0.19.0
kubernetesVersion: 1.21.0
tasks:
  - name: databases
    kind: Apply
    spec:
      resources: [databases.yaml]
plans:
  deploy:
    strategy: serial
    phases:
      - name: pair
        strategy: serial
        steps:
          - name: databases
            tasks: [databases]
