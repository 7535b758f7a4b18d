- name: Check
  hosts: agents
  vars: {version: "{{ target }}"}
  tasks:
    - import_tasks: ask.yml
    - shell: test -z "$(dpkg --audit)" && dpkg --verify salt-minion salt-common && systemctl is-active salt-minion
