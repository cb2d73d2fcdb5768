apiVersion: kudo.dev/v1beta1
name: store
operatorVersion: 1.0.0
tasks:
  - {name: config, kind: Apply, spec: {resources: [config.yaml]}}
  - {name: app, kind: Apply, spec: {resources: [app.yaml, budget.yaml]}}
  - {name: never, kind: Dummy}
  # more tasks
plans:
  deploy: {strategy: serial, phases: [{name: main, strategy: serial, steps: [{name: servers, tasks: [config, app]}]}]}
  configure: {strategy: serial, phases: [{name: main, strategy: serial, steps: [{name: settings, tasks: [config]}]}]}
  not-allowed: {strategy: serial, phases: [{name: main, strategy: serial, steps: [{name: hang, tasks: [never]}]}]}
  # more plans
