parameters:
  - {name: COUNT, default: 1}
  - {name: SPARE, default: 0, trigger: idle}
  - {name: STAGED, default: 0, trigger: staged}
  - {name: PORT, default: 7000}
  - {name: WITNESSES, default: false}
  - {name: EXTRA, default: none}
