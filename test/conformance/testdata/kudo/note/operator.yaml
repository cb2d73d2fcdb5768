# An operator that writes its one parameter into a ConfigMap.
apiVersion: kudo.dev/v1beta1
name: note
operatorVersion: 1.0.0
tasks:
  - name: write
    kind: Apply
    spec:
      resources: [note.yaml]
plans:
  deploy:
    strategy: serial
    phases:
      - name: main
        strategy: serial
        steps:
          - name: write
            tasks: [write]
