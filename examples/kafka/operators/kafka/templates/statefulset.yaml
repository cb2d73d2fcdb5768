{{- $copies := min 3 .Params.BROKER_COUNT -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Name }}-kafka
  namespace: {{ .Namespace }}
spec:
  serviceName: {{ .Name }}-svc
  replicas: {{ .Params.BROKER_COUNT }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: {{ .Name }}-kafka
  template:
    metadata:
      labels:
        app: {{ .Name }}-kafka
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      # Brokers keep apart where they can, and still fit on one machine.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: {{ .Name }}-kafka}
            - weight: 50
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels: {app: {{ .Name }}-kafka}
      terminationGracePeriodSeconds: 120
      containers:
        - name: kafka
          image: apache/kafka:{{ .AppVersion }}
          # The image's own start script is for KRaft, so this calls Kafka's.
          command:
            - bash
            - -c
            - >-
              exec /opt/kafka/bin/kafka-server-start.sh /opt/kafka/config/server.properties
              --override "broker.id=${HOSTNAME##*-}"
              --override "zookeeper.connect=$ZOOKEEPER_URI/{{ .Name }}"
              --override "listeners=PLAINTEXT://:{{ .Params.BROKER_PORT }}"
              --override "advertised.listeners=PLAINTEXT://$HOSTNAME.{{ .Name }}-svc.{{ .Namespace }}.svc:{{ .Params.BROKER_PORT }}"
              --override log.dirs=/var/lib/kafka/data/topics
              --override log.retention.hours={{ .Params.RETENTION_HOURS }}
              --override default.replication.factor={{ $copies }}
              --override offsets.topic.replication.factor={{ $copies }}
              --override transaction.state.log.replication.factor={{ $copies }}
          env:
            - {name: ZOOKEEPER_URI, value: {{ quote .Params.ZOOKEEPER_URI }}}
            - {name: KAFKA_HEAP_OPTS, value: "-Xms{{ .Params.HEAP_MB }}m -Xmx{{ .Params.HEAP_MB }}m"}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          ports:
            - {name: broker, containerPort: {{ .Params.BROKER_PORT }}}
          readinessProbe:
            tcpSocket: {port: broker}
            initialDelaySeconds: 15
          resources:
            requests: {cpu: 250m, memory: {{ mul 2 .Params.HEAP_MB }}Mi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/kafka/data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: {{ .Params.DISK_SIZE }}
