- name: Rebuild
  group: shop/nightly
  uuid: 0b1c-rebuild
  id: 0b1c-rebuild
  description: Rebuilds the catalogue
  defaultTab: nodes
  loglevel: INFO
  executionEnabled: true
  scheduleEnabled: true
  multipleExecutions: true
  timeout: 1h 30m
  timeZone: Europe/Madrid
  plugins:
    ExecutionLifecycle: null
  schedule:
    month: '*'
    time: {hour: '02', minute: '30', seconds: '0'}
    weekday: {day: 2-6}
    year: '*'
  options:
  - {name: shop-name, value: north, values: [north, south], enforced: true, required: true}
  - {name: token, secure: true, valueExposed: true, description: For the API}
  nodefilters:
    dispatch: {excludePrecedence: true, keepgoing: false, rankOrder: ascending, threadcount: '1'}
    filter: 'name: db1'
  notification:
    onfailure:
      email: {recipients: 'ops@example.com, dba@example.com', subject: '${job.name} failed'}
  sequence:
    keepgoing: false
    strategy: node-first
    commands:
    - exec: ./export.sh ${option.shop-name}
      description: Export
      errorhandler: {exec: ./tidy.sh, keepgoingOnSuccess: true}
    - script: |-
        #!/bin/bash
        echo "@option.shop-name@ <$1>"
      args: -v
      scriptInterpreter: bash -e
    - jobref:
        group: shop
        name: Restart
        args: -mode 'very gently'
- name: Restart
  group: shop
  description: ''
  retry: {retry: '2', delay: 30s}
  schedule:
    dayofmonth: {day: L}
    month: '*'
    time: {hour: '4', minute: '0', seconds: '0'}
    year: '*'
  options:
  - {name: mode, value: fast}
  nodefilters:
    dispatch: {keepgoing: true, threadcount: '2'}
    filter: web1,web2
  sequence:
    strategy: step-first
    commands:
    - exec: restart ${option.mode} ${node.name}
    - type: wait-for-port
      nodeStep: true
      configuration: {port: '80'}
    - type: localexec
      nodeStep: true
      configuration: {command: 'echo ${node.name}'}
