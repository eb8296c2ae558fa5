# A warm host: serves one request after another. It has two pipes of its own, because programs that a
# script starts inherit the standard streams and would eat requests or garble replies.
param([string]$Tag, [string]$RequestPipe, [string]$ReplyPipe)

$ErrorActionPreference = 'Stop'
$parts = 'arrays', 'backlog', 'capture', 'comparisons', 'editing', 'exit_frame', 'json', 'placeholders', 'programs',
    'secrets', 'should_exit', 'transcript', 'variables', 'wrapper'
foreach ($part in $parts) { . "$PSScriptRoot/$part.ps1" }
$StepSessionState.ThreadOptions = 'ReuseThread'
$StepSessionState.Commands.Add([Management.Automation.Runspaces.SessionStateFunctionEntry]::new(
    '__npRun', [IO.File]::ReadAllText("$PSScriptRoot/step.ps1"), 'Constant', $null))

# Importing these modules would cost every runspace several times as much as opening it.
foreach ($module in Import-Module Microsoft.PowerShell.Utility, Microsoft.PowerShell.Management -PassThru) {
    foreach ($cmdlet in $module.ExportedCmdlets.Values) {
        $StepSessionState.Commands.Add([Management.Automation.Runspaces.SessionStateCmdletEntry]::new(
            $cmdlet.Name, $cmdlet.ImplementingType, $cmdlet.HelpFile))
    }
}

# Whether the last script left something in this process that a new runspace does not undo.
function Test-Tainted {
    if (@(Get-Runspace).Count -gt 2) { return $true }
    $assemblies = [AppDomain]::CurrentDomain.GetAssemblies()
    if ($assemblies.Count -eq $script:KnownAssemblies.Count) { return $false }
    foreach ($assembly in $assemblies) {
        if (-not $script:KnownAssemblies.Add($assembly) -or $assembly.IsDynamic) { continue }
        if (-not ($assembly.GlobalAssemblyCache -or $assembly.Location.StartsWith($PSHOME))) { return $true }
    }
    $false
}

function Restore-Process {
    [Environment]::CurrentDirectory = $Directory
    $current = [Environment]::GetEnvironmentVariables()
    foreach ($name in $current.get_Keys()) {
        if (-not $Environment.ContainsKey($name)) { [Environment]::SetEnvironmentVariable($name, [NullString]::Value) }
    }
    foreach ($name in $Environment.get_Keys()) {
        if ($current[$name] -cne $Environment[$name]) { [Environment]::SetEnvironmentVariable($name, $Environment[$name]) }
    }
}

$requests = [IO.StreamReader]::new([IO.Pipes.AnonymousPipeClientStream]::new('In', $RequestPipe), [Text.Encoding]::ASCII, $false, 65536)
$replies = [IO.StreamWriter]::new([IO.Pipes.AnonymousPipeClientStream]::new('Out', $ReplyPipe), [Text.Encoding]::ASCII, 65536)
$channel = @{ Writer = $replies; Tag = $Tag }
Register-ExitFrame $channel 250

$runspace = New-StepRunspace
$Directory = [Environment]::CurrentDirectory
$Environment = [Environment]::GetEnvironmentVariables()
$KnownAssemblies = [Collections.Generic.HashSet[Reflection.Assembly]]::new([AppDomain]::CurrentDomain.GetAssemblies())

while ($true) {
    Send-Frame $channel 'Ready' ''
    $channel.Writer.Flush()
    $encoded = $requests.ReadLine()
    if (-not $encoded) { break }
    try { Invoke-StepRequest $encoded $runspace $channel }
    catch {
        # Leaving through an error would look like the script's own exit.
        Send-Frame $channel 'Errors' "The script wrapper failed: $_"
        Send-Frame $channel 'Failed' ''
        Send-Frame $channel 'Tainted' ''
    }
    $encoded = $null
    if (Test-Tainted) { Send-Frame $channel 'Tainted' '' }
    Send-Frame $channel 'Done' ''
    $channel.Writer.Flush()

    $runspace.Dispose()
    Restore-Process
    $runspace = New-StepRunspace
}
