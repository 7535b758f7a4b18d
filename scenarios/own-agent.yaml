description: A daemon without a controller, described in a file of its own, takes Debian's updates.
agent: ../fixtures/memcached/agent.yaml
packages: debian
matrix:
  platform: debian-12
  from: ">=0"
  to: latest
verify:
  - name: it serves
    run: bash -c 'exec 3<>/dev/tcp/127.0.0.1/11211; printf "version\r\n" >&3; head -n 1 <&3'
    expect: {matches: ^VERSION 1}
