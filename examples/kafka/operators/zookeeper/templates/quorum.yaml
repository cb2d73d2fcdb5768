apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Name }}-quorum
  namespace: {{ .Namespace }}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      securityContext: {runAsUser: 1000, runAsGroup: 1000}
      containers:
        - name: check
          image: zookeeper:{{ .AppVersion }}
          command:
            - bash
            - -c
            - |
              # A server reports its mode only while it is part of a quorum.
              serving() {
                addresses=`getent hosts {{ .Name }}-hs | cut -d ' ' -f 1`
                test -n "$addresses" || return
                for address in $addresses; do
                  echo srvr | nc -w 2 "$address" {{ .Params.CLIENT_PORT }} | grep ^Mode: || return
                done
              }
              until serving; do sleep 2; done
