# Makes a warm local host the pretended machine, for one script. The host restores its environment afterwards.
$env:WINDOWS_STATE, $env:SystemRoot, $env:TZ = $Given.StandInState, 'C:\Windows', 'UTC'
[TimeZoneInfo]::ClearCachedData()
Import-Module Microsoft.PowerShell.Management, $Given.StandIns -DisableNameChecking -ErrorAction Stop
if (-not ${function:shutdown.exe}) { throw 'The stand-ins are not loaded.' }
