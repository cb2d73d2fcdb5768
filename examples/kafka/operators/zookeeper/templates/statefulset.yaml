apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Name }}-zookeeper
  namespace: {{ .Namespace }}
spec:
  serviceName: {{ .Name }}-hs
  replicas: {{ .Params.NODE_COUNT }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: {{ .Name }}-zookeeper
  template:
    metadata:
      labels:
        app: {{ .Name }}-zookeeper
    spec:
      securityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
      containers:
        - name: zookeeper
          image: zookeeper:{{ .AppVersion }}
          command:
            - bash
            - -c
            - |
              # Server ids start at 1, and pod ordinals at 0.
              declare -ix ZOO_MY_ID="${HOSTNAME##*-} + 1"
              exec /docker-entrypoint.sh zkServer.sh start-foreground
          env:
            # Every server lists all the others, so a new NODE_COUNT restarts each in turn.
            - name: ZOO_SERVERS
              value: >-
                {{- range $i := until (int .Params.NODE_COUNT) }}
                server.{{ add1 $i }}={{ $.Name }}-zookeeper-{{ $i }}.{{ $.Name }}-hs:2888:3888;{{ $.Params.CLIENT_PORT }}
                {{- end }}
            - {name: ZOO_CFG_EXTRA, value: quorumListenOnAllIPs=true}
            - {name: ZOO_4LW_COMMANDS_WHITELIST, value: "ruok,srvr"}
            - {name: ZOO_ADMINSERVER_ENABLED, value: "false"}
            - {name: ZOO_AUTOPURGE_PURGEINTERVAL, value: "1"}
            - {name: ZK_SERVER_HEAP, value: "{{ .Params.HEAP_MB }}"}
          ports:
            - {name: client, containerPort: {{ .Params.CLIENT_PORT }}}
            - {name: quorum, containerPort: 2888}
            - {name: election, containerPort: 3888}
          # A new server cannot be in the quorum until the old ones have restarted,
          # which waits for it to be ready. So the quorum is checked afterwards.
          readinessProbe:
            exec:
              command: [bash, -c, "echo ruok | nc -w 2 127.0.0.1 {{ .Params.CLIENT_PORT }} | grep imok"]
            initialDelaySeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: {{ mul 2 .Params.HEAP_MB }}Mi}
          volumeMounts:
            - {name: data, mountPath: /data, subPath: snapshots}
            - {name: data, mountPath: /datalog, subPath: transactions}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: {{ .Params.DISK_SIZE }}
