description: file.serialize writes the mask of a pillar value into the file, in place of the value.
agent: salt
packages: source
controller: none
matrix: {platform: debian-12, path: [[3008.0], [3008.7]]}
verify:
  - apply:
      tree: |
        /etc/app.json:
          file.serialize: [dataset_pillar: app, serializer: json]
      masterless: true
      pillar: {data: {app: {password: sesame}}}
    expect: {file: {path: /etc/app.json, content: {contains: sesame}}}
known_failures:
  - when: {path: 3008.0}
    checks: step:apply
    observed: '"password": "\*{10}"'
    reason: pillar.get masks its values from 3008 on, and the state did not ask for the real ones.
    reference: https://github.com/saltstack/salt/issues/69709
