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
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      # Servers keep apart where they can, and still fit on one machine.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: {{ .Name }}-zookeeper}
            - weight: 50
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels: {app: {{ .Name }}-zookeeper}
      containers:
        - name: zookeeper
          image: zookeeper:{{ .AppVersion }}
          command: [bash, /scripts/start.sh]
          env:
            - {name: ZK_SERVER_HEAP, value: "{{ .Params.HEAP_MB }}"}
            # A restarted pod has a new address, and Java would keep the old one for 30 s.
            - {name: SERVER_JVMFLAGS, value: -Dsun.net.inetaddr.ttl=2}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          ports:
            - {name: client, containerPort: {{ .Params.CLIENT_PORT }}}
            - {name: quorum, containerPort: 2888}
            - {name: election, containerPort: 3888}
          # A server reports its mode only while it leads or follows a leader. A
          # rolling update therefore never takes a second server out of the quorum.
          readinessProbe:
            exec:
              command: [bash, -c, "echo srvr | nc -w 2 127.0.0.1 {{ .Params.CLIENT_PORT }} | grep ^Mode:"]
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: {{ mul 2 .Params.HEAP_MB }}Mi}
          volumeMounts:
            - {name: data, mountPath: /data, subPath: snapshots}
            - {name: data, mountPath: /datalog, subPath: transactions}
            - {name: scripts, mountPath: /scripts}
            - {name: size, mountPath: /size}
      volumes:
        - name: scripts
          configMap: {name: {{ .Name }}-start}
        - name: size
          configMap: {name: {{ .Name }}-size}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: {{ .Params.DISK_SIZE }}
