apiVersion: v1
kind: Service
metadata:
  name: {{ .Name }}
  namespace: {{ .Namespace }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: {{ .Name }}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Name }}
  namespace: {{ .Namespace }}
spec:
  serviceName: {{ .Name }}
  replicas: 2
  selector:
    matchLabels: {app: {{ .Name }}}
  template:
    metadata:
      labels: {app: {{ .Name }}}
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        # PostgreSQL refuses a directory that its group may write to.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: patroni
          image: sandbox/patroni:{{ .AppVersion }}
          command: [patroni]
          env:
            - name: PATRONI_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: PATRONI_CONFIGURATION
              value: |
                name: $(PATRONI_NAME)
                scope: {{ .Name }}
                zookeeper:
                  hosts: [{{ .Params.ZOOKEEPER_URI | replace "," ", " }}]
                bootstrap:
                  dcs: {loop_wait: 2, ttl: 20, retry_timeout: 9}
                  initdb: [no-sync]
                restapi:
                  listen: 0.0.0.0:8008
                  connect_address: $(PATRONI_NAME).{{ .Name }}:8008
                postgresql:
                  listen: 0.0.0.0:5432
                  connect_address: $(PATRONI_NAME).{{ .Name }}:5432
                  data_dir: /volume/postgres
                  pgpass: /volume/pgpass
                  basebackup: {checkpoint: fast}
                  parameters: {unix_socket_directories: ""}
                  authentication:
                    superuser: {username: postgres}
                    replication: {username: replica}
                  pg_hba:
                    - host all all all trust
                    - host replication all all trust
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          # Without a request, a pod gets next to no CPU on a busy machine.
          resources:
            requests: {cpu: 200m}
          readinessProbe:
            httpGet: {path: /readiness, port: 8008}
            periodSeconds: 2
          volumeMounts:
            - {name: volume, mountPath: /volume}
  volumeClaimTemplates:
    - metadata: {name: volume}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
