name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python scripts/test.py

  windows:
    runs-on: windows-latest
    timeout-minutes: 60
    env:
      REAL_WINRM_HOST: 127.0.0.1
      REAL_WINRM_USER: nodepilot
      REAL_WINRM_AUTHENTICATION: ntlm
    defaults:
      run:
        shell: powershell
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install
        run: python -m pip install -r requirements/development.txt -e .

      - name: Open WinRM to a new administrator
        id: winrm
        run: |
          $password = 'Np1-' + [guid]::NewGuid().ToString('N')
          "::add-mask::$password"
          $secure = ConvertTo-SecureString $password -AsPlainText -Force
          New-LocalUser $env:REAL_WINRM_USER -Password $secure | Out-Null
          Add-LocalGroupMember -SID S-1-5-32-544 -Member $env:REAL_WINRM_USER
          Enable-PSRemoting -Force -SkipNetworkProfileCheck
          # Without this, a local administrator has no rights over the network.
          $policy = 'HKLM:\SOFTWARE\Microsoft\Windows\CurrentVersion\Policies\System'
          Set-ItemProperty $policy LocalAccountTokenFilterPolicy 1 -Type DWord
          Add-Content $env:GITHUB_ENV "REAL_WINRM_PASSWORD=$password", "REAL_WINRM_DOMAIN=$env:COMPUTERNAME"

      - name: The real-host suite
        run: python -m pytest tests/real_host

      - name: Register this machine
        id: register
        if: ${{ !cancelled() && steps.winrm.outcome == 'success' }}
        shell: python
        run: |
          import os

          from nodepilot.core.booting import set_up_django

          set_up_django()

          from nodepilot.server.preparing import migrate
          from workflows.models import Credential, Machine
          from workflows.resources.credentials.verbs import save_credential
          from workflows.resources.machines.verbs import save_machine

          def setting(name):
              return os.environ[f"REAL_WINRM_{name}"]

          migrate()
          account = Credential(name="Runner", domain=setting("DOMAIN"), username=setting("USER"))
          save_credential(None, account, setting("PASSWORD"))
          machine = Machine(name="runner", hostname=setting("HOST"), port=5985, use_tls=False)
          machine.authentication, machine.default_credential = setting("AUTHENTICATION"), account
          save_machine(None, machine)

      - name: check-machine
        if: ${{ !cancelled() && steps.register.outcome == 'success' }}
        run: nodepilot check-machine runner

      - name: Certificates, as Windows checks them
        if: ${{ !cancelled() }}
        run: python -m pytest tests/nodepilot/core/test_trust.py

      - name: The wheel, as a server
        if: ${{ !cancelled() }}
        run: python scripts/check_wheel.py
