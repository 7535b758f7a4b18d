description: An agent without packages downloads its own update. The second cell cuts that download short first.
agent: ../fixtures/comet/agent.yaml
packages: source
matrix:
  platform: debian-12
  path: 1.0 -> 1.1
  trial: [clean, download-cut]
