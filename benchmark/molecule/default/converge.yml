- name: Install
  hosts: all
  tasks:
    - command: bash /packages/node.sh install {{ role }} {{ start }} {{ master }} {{ inventory_hostname }}

- name: Upgrade through the master
  hosts: agents
  vars: {version: "{{ start }}"}
  tasks:
    - import_tasks: ask.yml
    - command: >-
        salt --timeout 30 {{ inventory_hostname }} cmd.run
        'systemd-run --unit upgrade bash /packages/node.sh upgrade {{ target }}'
      delegate_to: "{{ master }}"
    - shell: while systemctl --quiet is-active upgrade; do sleep 0.2; done
