# A warm host: serves one request after another. It has two pipes of its own, because programs that a
# script starts inherit the standard streams and would eat requests or garble replies.
# It follows local_loader.ps1 and the wrapper's source.

$StepSessionState.ThreadOptions = 'ReuseThread'
$StepSessionState.Commands.Add([Management.Automation.Runspaces.SessionStateFunctionEntry]::new(
    '__npRun', $StepCode, 'Constant', $null))
$StepCode = $null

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

function Measure-Handle {
    $Process.Refresh()
    $Process.HandleCount
}

$replies = [IO.StreamWriter]::new([IO.Pipes.AnonymousPipeClientStream]::new('Out', [string]$ReplyPipe), [Text.Encoding]::ASCII, 65536)
$channel = @{ Writer = $replies; Tag = $Tag }
Register-ExitFrame $channel 250

$runspace = New-StepRunspace
$Process = [Diagnostics.Process]::GetCurrentProcess()
$usualHandles = Measure-Handle
$Directory = [Environment]::CurrentDirectory
$Environment = [Environment]::GetEnvironmentVariables()
$KnownAssemblies = [Collections.Generic.HashSet[Reflection.Assembly]]::new([AppDomain]::CurrentDomain.GetAssemblies())

while ($true) {
    Send-Frame $channel 'Ready' ''
    $channel.Writer.Flush()
    $encoded = $requests.ReadLine()
    if (-not $encoded) { break }
    $usualHandles = [Math]::Min($usualHandles, (Measure-Handle))
    try { Invoke-StepRequest $encoded $runspace $channel }
    catch {
        # Leaving through an error would look like the script's own exit.
        Send-Frame $channel 'Errors' "The script wrapper failed: $_"
        Send-Frame $channel 'Failed' ''
        Send-Frame $channel 'Tainted' ''
    }
    $encoded = $null
    if (Test-Tainted) { Send-Frame $channel 'Tainted' '' }
    # Only the garbage collector closes a file or socket that the script left open. It is too slow to run always.
    if ((Measure-Handle) -gt $usualHandles) {
        # After an overflow the script still runs, and disposing waits until the host is killed for that frame.
        $channel.Writer.Flush()
        $runspace.Dispose()
        $runspace = $null
        [GC]::Collect()
        [GC]::WaitForPendingFinalizers()
        $handles = Measure-Handle
        # Something may still refer to the file, so host.py looks.
        if ($handles -gt $usualHandles) { Send-Frame $channel 'MoreHandles' '' }
        $usualHandles = $handles
    }
    Send-Frame $channel 'Done' ''
    $channel.Writer.Flush()

    if ($runspace) { $runspace.Dispose() }
    Restore-Process
    $runspace = New-StepRunspace
}
