description: A tree installs and configures its own master, with gitfs behind a local root, and two builders.
agent: salt
packages: source
matrix:
  platform: debian-12
  start: [scratch, previous]
serve:
  packages: [git]
  wheels: [pygit2==1.15.1]
nodes:
  master: {role: [controller, agent], id: salt.example.test, version: 3006.29}
  builder: {count: 2, version: 3006.29, grains: {queue: nightly}}
checks:
  loader: {require: ["overrides:modules.sysctl", "overrides:states.alias"]}
steps:
  - copy: {from: ../fixtures/managed-master, to: /root/infra}
    node: master
  - install: {script: ../fixtures/managed-master/bootstrap.sh, args: [/root/infra]}
    node: master
  - name: publish the formulas
    node: master
    run: |
      cp -r /root/infra/formulas /srv
      cd /srv/formulas
      git init --quiet --initial-branch=main
      git add .
      git -c user.name=ci -c user.email=ci@example.test commit --quiet --message=formulas
      chown -R salt: .
  - apply:
      tree: ../fixtures/managed-master/states
      pillar: ../fixtures/managed-master/pillar
      # In a repository of your own, this is a revision: `previous: origin/main`.
      previous: {tree: [../fixtures/managed-master/previous, ../fixtures/managed-master/states]}
      start: ${{ matrix.start }}
      idempotent: true
  - name: the master pings its own minion
    node: master
    remote: test.ping
    expect: {equals: true}
  - name: the builders have what the tree says
    node: builder
    expect:
      service: {name: buildd, active: true, enabled: true}
      file:
        - {path: /run/buildd/loaded, content: jobs=4 queue=nightly kernel=Linux/own}
        - {path: /etc/motd, content: from the local override}
        - {path: /etc/issue, content: from the repository}
        - {path: /etc/aliases.d/buildd}
  - check: loader
    node: builder-1
