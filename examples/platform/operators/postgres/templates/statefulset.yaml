apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Name }}
  namespace: {{ .Namespace }}
spec:
  serviceName: {{ .Name }}
  replicas: 1
  selector:
    matchLabels: {app: postgres, instance: {{ .Name }}}
  template:
    metadata:
      labels: {app: postgres, instance: {{ .Name }}}
      annotations:
        checksum/secret: "{{ .Params.SECRET_CHECKSUM }}"
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999 # The image's "postgres".
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      # An instance has one server, which keeps away from other instances' where it can.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: postgres}
            - weight: 50
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels: {app: postgres}
      containers:
        - name: postgres
          image: postgres:{{ .AppVersion }}
          env:
            - name: PGDATA
              value: /var/lib/postgresql/data/pgdata
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ .Params.SECRET_NAME }}, key: password}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          # The image sets the password only when it creates the database.
          lifecycle:
            postStart:
              exec:
                command:
                  - sh
                  - -c
                  - |
                    until pg_isready -q -h 127.0.0.1; do sleep 1; done
                    psql -U postgres <<'SQL'
                    \getenv password POSTGRES_PASSWORD
                    ALTER ROLE postgres PASSWORD :'password';
                    SQL
          readinessProbe:
            exec:
              command: [pg_isready, -q, -h, 127.0.0.1]
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
