description: A minion is upgraded by a master that reaches it only through a syndic.
agent: salt
packages: source
matrix: {platform: debian-12, path: 3006.28 -> 3006.29, via: detached}
nodes:
  top: {role: controller}
  middle: {role: controller, controller: top, packages: salt-api}
  minion: {controller: middle, hostname: web01.example.com}
verify:
  - remote: {call: grains.get, args: [nodename]}
    expect: {equals: web01.example.com, as_before: true}
  - node: top
    remote: {call: test.ping, target: "G@os:Debian and min*"}
    expect: {equals: {minion: true}, log: {absent: Traceback}}
  - node: middle
    expect: {package: salt-api, service: salt-syndic}
