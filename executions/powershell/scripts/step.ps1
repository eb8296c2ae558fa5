# The part of the wrapper that runs inside a step's runspace. The author's script shares its global scope
# and may redefine any command or remove any variable, so this uses only constant functions of its own,
# and keeps its state in the constant $__np.

$StepFunctions = @{}

$StepFunctions['__npRun'] = {
    $ErrorActionPreference = 'Stop'
    $ProgressPreference = 'SilentlyContinue'
    $Params = $__np['Params']
    # A nested pipeline turns `exit N` into $LASTEXITCODE. An outermost one would lose the number.
    $__np['Shell'] = [powershell]::Create('CurrentRunspace').AddScript($__np['Script'], $false).AddCommand('__npCollect', $true)
    $__np['Shell'].Streams.Error.add_DataAdded($__np['OnError'])
    try { $null = $__np['Shell'].Invoke() }
    catch {
        if ($_.Exception.InnerException -is [System.Management.Automation.IContainsErrorRecord]) {
            __npReport $_.Exception.InnerException.ErrorRecord
        }
        else { __npReport $_ }
    }
    $__np['ExitCode'] = $ExecutionContext.SessionState.PSVariable.GetValue('LASTEXITCODE')
    # Variables are looked up here, because a function would not see the private ones.
    $__npNames = [System.Collections.Generic.SortedSet[string]]::new(
        $ExecutionContext.InvokeProvider.ChildItem.GetNames('variable:', 'ReturnAllContainers', $false),
        [System.StringComparer]::OrdinalIgnoreCase)
    $__npNames.ExceptWith($__np['Reserved'])
    foreach ($__npName in $__npNames) {
        if ($__npName -notlike '__np*') { __npCapture $__npName $ExecutionContext.SessionState.PSVariable.Get("global:$__npName") }
    }
}

$StepFunctions['__npCollect'] = {
    begin {
        $room = $__np['Limit']
        $output = $__np['Output']
        $news = $__np['News']
        $traces = $__np['Traces']
    }
    process {
        if ($null -ne $_) {
            $text = [string]$_
            $room -= $text.Length + 1
            if ($room -lt -1) { __npOverflow '' }
            $output.Add($text)
            $null = $news.Set()
            if ($traces) { __npNote $text }
        }
    }
}

$StepFunctions['__npReport'] = {
    param($Record)
    $text = [string]$Record
    $isStderr = $Record.FullyQualifiedErrorId -like 'NativeCommandError*'
    if (-not $isStderr) {
        # The innermost frame that is in no file. The last one is __npRun, and so not the author's.
        $frames = [regex]::Matches([string]$Record.ScriptStackTrace, '(?m)>\s?: \D*(\d+)\s*$')
        if ($frames.Count -gt 1) { $text += " (line $($frames[0].Groups[1].Value))" }
    }
    if (-not $isStderr -or $__np['StderrFails']) { $__np['Failed'] = $true }
    $__np['ErrorRoom'] -= $text.Length + 1
    if ($__np['ErrorRoom'] -lt -1) { __npOverflow '' }
    $__np['Errors'].Add($text)
    $null = $__np['News'].Set()
    if ($__np['Traces']) { __npNote "ERROR: $text" }
}

$StepFunctions['__npNote'] = {
    param([string]$Text)
    if ($__np['TraceRoom'] -lt 0) { return }
    $__np['TraceRoom'] -= $Text.Length + 1
    # Whole entries only: half a secret would not be recognised and masked.
    if ($__np['TraceRoom'] -lt 0) { $Text = '[The transcript is cut here.]' }
    $__np['Trace'].Add($Text)
    $null = $__np['News'].Set()
}

$StepFunctions['__npCapture'] = {
    param([string]$Name, $Variable)
    $OFS = ' '
    # Each injected string is a copy of its own, so another object there means an assignment.
    $injected = $__np['Injected'][$Name]
    if ($null -ne $injected -and [object]::ReferenceEquals($injected, $Variable.get_Value())) { return }
    try { $text = [string]$Variable.get_Value() } catch { $text = '' }
    $__np['VariableRoom'] -= $Name.Length + $text.Length
    if ($__np['VariableRoom'] -lt 0) { __npOverflow $Name }
    $__np['Captured'].Add($Name.Replace("`n", ' ') + "`n" + $text)
}

# Holds the script until the process is ended. An exception would be the script's to catch.
$StepFunctions['__npOverflow'] = {
    param([string]$Variable)
    $__np['Overflow'] = $Variable
    $null = $__np['News'].Set()
    [Threading.Thread]::Sleep(-1)
}

# These empty the streams as they fill, so that a chatty script needs no memory. A script block taken from
# its syntax tree belongs to no runspace, and so runs in the one that raises the event.
$OnError = {
    foreach ($record in $args[0].ReadAll()) { __npReport $record }
}.Ast.GetScriptBlock()

$OnMessage = {
    foreach ($record in $args[0].ReadAll()) {
        $stream = $record.GetType().Name.Replace('Record', '').ToUpperInvariant()
        if (-not $__np['Traces'] -or $stream -eq 'PROGRESS') { continue }
        if ($stream -eq 'INFORMATION') { __npNote "$record" } else { __npNote "${stream}: $record" }
    }
}.Ast.GetScriptBlock()
