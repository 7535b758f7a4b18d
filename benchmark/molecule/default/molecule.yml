# The cells of scenarios/benchmark.yaml for Molecule, as fast as it was found to go: one master for all,
# every minion at once and at its own pace, pipelining, and an image that is ready. scripts/benchmark sets the variables.
prerun: false
dependency: {name: galaxy, enabled: false}
driver: {name: docker}
scenario: {test_sequence: [create, converge, verify, destroy]}
platforms:
  - &container
    name: ${BENCHMARK}-master
    groups: [controllers]
    image: ${BENCHMARK}
    pre_build_image: true
    pull: false
    command: /usr/local/sbin/harness-init
    env: {container: docker}
    capabilities: [SYS_ADMIN]
    security_opts: [apparmor=unconfined]
    cgroupns_mode: private
    tmpfs: [/run, /run/lock, "${IN_MEMORY}"]
    network_mode: ${BENCHMARK}
    volumes: ["${PACKAGES}:/packages:ro"]
  - {<<: *container, name: "${BENCHMARK}-1", groups: [agents]}
  - {<<: *container, name: "${BENCHMARK}-2", groups: [agents]}
  - {<<: *container, name: "${BENCHMARK}-3", groups: [agents]}
  - {<<: *container, name: "${BENCHMARK}-4", groups: [agents]}
provisioner:
  name: ansible
  config_options:
    defaults: {forks: 5, strategy: free, gathering: explicit, interpreter_python: /usr/bin/python3}
    connection: {pipelining: true}
  inventory:
    group_vars:
      all: {master: "${BENCHMARK}-master"}
      controllers: {role: master, start: "3008.1"}
      agents: {role: minion}
    host_vars:
      ${BENCHMARK}-1: {start: "3006.25", target: "3006.28"}
      ${BENCHMARK}-2: {start: "3006.26", target: "3006.28"}
      ${BENCHMARK}-3: {start: "3006.27", target: "3006.29"}
      ${BENCHMARK}-4: {start: "3006.28", target: "3006.29"}
