- command: salt --timeout 5 {{ inventory_hostname }} test.version
  delegate_to: "{{ master }}"
  register: answer
  until: version in answer.stdout
  retries: 30
  delay: 1
- command: salt --timeout 30 {{ inventory_hostname }} sys.list_modules
  delegate_to: "{{ master }}"
