# The part of the wrapper that runs inside a step's runspace. The author's script shares its global scope
# and may redefine any command or remove any variable, so this keeps its state and its helpers in the
# constant $__np. The rules for cheap code in wrapper.ps1 hold here too.

# This is looked up before the script starts.
function __npCollect {
    begin {
        $room = $__np['Limit']
        $output = $__np['Output']
        $news = $__np['News']
        $traces = $__np['Traces']
        $keepsItems = $__np['Items'] -is [object]
        $layout = $null
    }
    process {
        if ($keepsItems) { & $__np['KeepItem'] $_ }
        if ($_ -is [object]) {
            $text = [string]$_
            # Format-Table and its kin give instructions for a layout, which mean something only together.
            if ($text -like 'Microsoft.PowerShell.Commands.Internal.Format.*Data' -and $_ -isnot [string]) {
                if ($text -like '*.FormatStartData') { $layout = [System.Collections.Generic.List[object]]::new() }
                $parts = $_
                if ($layout -is [object]) {
                    $layout.Add($_)
                    if ($text -notlike '*.FormatEndData') { return }
                    $parts, $layout = $layout, $null
                }
                $lines = $parts | Out-String -Stream -Width 4096
                $text = ($lines -replace ' +$' -join "`n").Trim("`n")
            }
            $room = $room - $text.Length - 1
            if (-2 -ge $room) { & $__np['Halt'] }
            $output.Add($text)
            $null = $news.Set()
            if ($traces) { & $__np['Note'] $text }
        }
    }
}

$__np['Report'] = {
    param($Record, $EndedScript)
    $text = [string]$Record
    $place = ''
    $isStderr = $Record.FullyQualifiedErrorId -like 'NativeCommandError*'
    if ($isStderr -and $EndedScript) {
        $text += "`nWindows PowerShell stopped at this line of a program's stderr. " +
            "Set `$ErrorActionPreference = 'Continue' where the program is called."
        $isStderr = $false
    }
    # In 5.1, the string form of an empty line of stderr is the name of an exception type.
    if ($isStderr) { $text = $text -creplace '^System\.Management\.Automation\.RemoteException$' }
    else {
        # The innermost frame that is in no file. The last one is this script's, and so not the author's.
        $frames = [regex]::Matches([string]$Record.ScriptStackTrace, '(?m)>\s?: \D*(\d+)\s*$')
        if ($frames.Count -gt 1) {
            $place = " (line $($frames[0].Groups[1].Value))"
            if (-not $__np['Failed']) { $__np['Line'] = $frames[0].Groups[1].Value }
        }
        $__np['Failed'] = $true
    }
    $__np['ErrorRoom'] = $__np['ErrorRoom'] - $text.Length - 1
    if (-2 -ge $__np['ErrorRoom']) { & $__np['Halt'] }
    $__np['Errors'].Add($text)
    $null = $__np['News'].Set()
    if ($__np['Traces']) { & $__np['Note'] "ERROR: $text$place" }
}

$__np['Note'] = {
    param($Text)
    if (-1 -ge $__np['TraceRoom']) { return }
    $__np['TraceRoom'] = $__np['TraceRoom'] - $Text.Length - 1
    # Whole entries only: half a secret would not be recognised and masked.
    if (-1 -ge $__np['TraceRoom']) { $Text = '[The transcript is cut here.]' }
    $__np['Trace'].Add($Text)
    $null = $__np['News'].Set()
}

# Holds the script until the process is ended. An exception would be the script's to catch.
$__np['Halt'] = {
    $__np['Overflow'] = $true
    $null = $__np['News'].Set()
    [System.Threading.Thread]::Sleep(-1)
}

# Scripts written at a console often start with this, and there is no screen to clear.
function Clear-Host { }

$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
$Params = $__np['Params']
if ($__np['Prepare'] -is [object]) { & $__np['Prepare'] }
if ($__np['Captures']) {
    # This sees every exit code, and not only the last. The type lets a script assign $null.
    [ValidateScript({ & $__np['NoteExitCode'] $_; $true })][int]$global:LASTEXITCODE = 0
}
# A nested pipeline turns `exit N` into $LASTEXITCODE. An outermost one would lose the number.
$__np['Shell'] = [powershell]::Create('CurrentRunspace').AddScript($__np['Script'], $false)
if ($__np['Arguments'] -is [object]) { $null = $__np['Shell'].AddParameters($__np['Arguments']) }
$null = $__np['Shell'].AddCommand('__npCollect', $true)
$__np['Shell'].Streams.Error.add_DataAdded({ foreach ($record in $args[0].ReadAll()) { & $__np['Report'] $record } })
try { $null = $__np['Shell'].Invoke() }
catch {
    if ($_.Exception.InnerException -is [System.Management.Automation.IContainsErrorRecord]) {
        & $__np['Report'] $_.Exception.InnerException.ErrorRecord $true
    }
    else { & $__np['Report'] $_ $true }
}
# Under Set-StrictMode, reading it throws if it was never set.
try { $__np['ExitCode'] = $LASTEXITCODE } catch { }
if ($__np['Captures']) {
    # Variables are looked up here, because a helper would not see the private ones.
    $__npNames = [System.Collections.Generic.SortedSet[string]]::new(
        $ExecutionContext.InvokeProvider.ChildItem.GetNames('variable:', 'ReturnAllContainers', $false),
        [System.StringComparer]::OrdinalIgnoreCase)
    $__npNames.ExceptWith($__np['Reserved'])
    foreach ($__npName in $__npNames) {
        if ($__npName -notlike '__np*') {
            & $__np['Capture'] $__npName $ExecutionContext.SessionState.PSVariable.Get('global:' + $__npName)
        }
    }
}
$__np['Finished'] = $true
