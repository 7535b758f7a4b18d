agent: salt
packages: source
matrix:
  platform: [@PLATFORMS@]
  # From the release that your machines run, to the one that you want.
  path: 3006.x -> latest
  via: detached
# As under Kitchen, the states can download what they need. To seal the nodes, list it under `serve` instead.
network: open
