name: ring
operatorVersion: 1.0.0
tasks:
  - {name: members, kind: Apply, spec: {resources: [members.yaml, extra.yaml]}}
  - {name: witnesses, kind: Toggle, spec: {parameter: WITNESSES, resources: [witnesses.yaml]}}
  - {name: nothing, kind: Dummy, spec: {done: true}}
plans:
  deploy: {strategy: serial, phases: [{name: main, strategy: serial, steps: [{name: all, tasks: [members, witnesses]}]}]}
  idle: {strategy: serial, phases: [{name: main, strategy: serial, steps: [{name: all, tasks: [nothing]}]}]}
  staged: {strategy: serial, phases: [{name: main, strategy: serial, steps: [{name: surge, tasks: [members]}, {name: settle, tasks: [members]}]}]}
  racing: {strategy: serial, phases: [{name: main, strategy: parallel, steps: [{name: settle, tasks: [members]}, {name: surge, tasks: [members]}]}]}
