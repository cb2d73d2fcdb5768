apiVersion: kudo.dev/v1beta1
name: client
operatorVersion: 1.0.0
tasks:
  - {name: config, kind: Apply, spec: {resources: [config.yaml]}}
  # more tasks
plans:
  deploy: {strategy: serial, phases: [{name: main, strategy: serial, steps: [{name: settings, tasks: [config]}]}]}
  # more plans
