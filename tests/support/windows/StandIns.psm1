# Stateful stand-ins for what only Windows has. Their state is the JSON file that WINDOWS_STATE names.
# They were written from Microsoft's documented behaviour, not recorded from a real machine.

$ErrorActionPreference = 'Stop'

function Read-State {
    ConvertFrom-Json ([IO.File]::ReadAllText($env:WINDOWS_STATE)) -AsHashtable -DateKind String
}

function Save-State($State) {
    [IO.File]::WriteAllText($env:WINDOWS_STATE, (ConvertTo-Json $State -Depth 20))
}

function Write-NotFound($Cmdlet, [string]$Message) {
    $Cmdlet.WriteError([Management.Automation.ErrorRecord]::new($Message, 'NotFound', 'ObjectNotFound', $null))
}

foreach ($part in 'programs', 'services', 'registry', 'cim', 'tasks', 'events') { . "$PSScriptRoot/$part.ps1" }

Export-ModuleMember -Function sc.exe, shutdown.exe, Get-Item, New-Object, Get-WinEvent, *-Service, *-Cim*, *-ScheduledTask*
