agent: tiny/agent.yaml
packages: source
matrix: {platform: debian-12, from: ">=3.15", to: latest}
