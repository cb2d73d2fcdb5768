apiVersion: kudo.dev/v1beta1
name: kafka
description: Kafka brokers on the official image, without authentication or TLS.
operatorVersion: 0.2.0
# 3.9 is the last series that can use ZooKeeper.
appVersion: 3.9.1
kudoVersion: 0.19.0
kubernetesVersion: 1.21.0
tasks:
  - name: brokers
    kind: Apply
    spec:
      resources: [service.yaml, budget.yaml, statefulset.yaml]
plans:
  deploy:
    strategy: serial
    phases:
      - name: cluster
        strategy: serial
        steps:
          - name: brokers
            tasks: [brokers]
