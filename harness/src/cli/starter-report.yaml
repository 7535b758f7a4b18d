description: What the report is about, in a sentence.
agent: salt
packages: @SOURCE@
matrix:
  platform: @PLATFORM@
  path: @PATH@
  via: @VIA@
# What the reporter had:
# nodes: {minion: {config: {log_level: debug}, hostname: web01.example.com, packages: [git]}}
# setup:
#   - run: useradd deploy
# What went wrong. The health checks compare before with after, so an upgrade's bug may need nothing here.
# verify:
#   - apply:
#       tree: |
#         /tmp/example: {file.managed: [contents_pillar: greeting]}
#       pillar: {data: {greeting: hello}}
#     expect: {file: {path: /tmp/example, content: hello}, log: {absent: Traceback}}
#   - run: salt-call --local grains.get os
#     expect: {as_before: true}
