apiVersion: kudo.dev/v1beta1
parameters:
  - {name: COUNT, type: integer, default: 1}
  - {name: IMAGE, default: store}
  - {name: PORT, default: 7000}
  - {name: SHARDS, default: 4, immutable: true}
  - {name: DISK, default: 1Gi, trigger: not-allowed}
  - {name: GREETING, default: hello, trigger: configure}
  - {name: PASSWORD, required: false, trigger: configure}
  - {name: LEVEL, default: info, enum: [info, debug], trigger: configure}
  - {name: FAST, type: boolean, default: false, trigger: configure}
  - {name: TAGS, type: array, default: [], trigger: configure}
  - {name: LIMITS, type: map, default: {}, trigger: configure}
  # more parameters
