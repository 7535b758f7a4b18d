# What `harness doctor --platform` runs on Windows and Wine. A step with `expect` lets the next one run if it fails.
agent: ../../fixtures/tiny/agent.yaml
packages: source
controller: none
matrix: {platform: wine, path: 3.0 -> 3.1, via: shell}
steps:
  - name: the account is an administrator's, with its rights in force
    run: |
      reg add HKLM\SOFTWARE\harness-doctor /f
      reg delete HKLM\SOFTWARE\harness-doctor /f
    expect: &succeeds {exit: 0}
  - name: an exit code comes back with all its bits
    run: exit /b 3010
    expect: {exit: 3010}
  - name: findstr is the system's own
    run: echo RUNNING | findstr "RUNNING"
    expect: *succeeds
  - name: no other installer is at work
    run: reg query HKLM\SOFTWARE\Microsoft\Windows\CurrentVersion\Installer\InProgress
    expect: {exit: 1}
  - name: products, services, files and signs of a due reboot can be read
    expect:
      package: {name: harness-doctor, installed: false}
      service: {name: harness-doctor, active: false}
      file: {path: 'C:\Windows\System32\cmd.exe', exists: true}
      reboot_due: false
  - install: 3.0
  - upgrade: next
  - name: the test agent is removed
    run: for %%f in (C:\ProgramData\harness\repository\*.msi) do msiexec /x %%f /qn
    expect: {package: {name: tiny-agent, installed: false}}
