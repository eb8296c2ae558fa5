# Runs one request in a runspace of its own. It knows nothing of where requests come from or replies go.
# request.py writes the request, and reply.py reads the frames.
#
# Code that runs for every step says .get_Name(), .get_Value() and .get_Parent(). Opening a runspace makes
# PowerShell compile each use of those three properties anew, which would double the cost of a step.

# Automatic and preference variables that a new runspace does not hold yet. New-StepRunspace adds the rest.
$ReservedNames = [Collections.Generic.HashSet[string]]::new([string[]](
    '_', 'args', 'ConsoleFileName', 'Error', 'Event', 'EventArgs', 'EventSubscriber', 'false', 'foreach', 'input',
    'LASTEXITCODE', 'LogCommandHealthEvent', 'LogCommandLifecycleEvent', 'LogEngineHealthEvent',
    'LogEngineLifecycleEvent', 'LogProviderHealthEvent', 'LogProviderLifecycleEvent', 'Matches',
    'MaximumHistoryCount', 'MyInvocation', 'NestedPromptLevel', 'null', 'OFS', 'Params', 'PROFILE',
    'PSBoundParameters', 'PSCmdlet', 'PSCommandPath', 'PSDebugContext', 'PSDefaultParameterValues', 'PSItem',
    'PSModuleAutoLoadingPreference', 'PSScriptRoot', 'PSSenderInfo', 'PWD', 'Sender', 'StackTrace', 'switch',
    'this', 'Transcript', 'true'
), [StringComparer]::OrdinalIgnoreCase)

$StepSessionState = $null

function New-StepSessionState {
    $state = [initialsessionstate]::CreateDefault2()
    # Importing these modules would cost every runspace several times as much as opening it.
    foreach ($module in Import-Module Microsoft.PowerShell.Utility, Microsoft.PowerShell.Management -PassThru) {
        foreach ($cmdlet in $module.ExportedCmdlets.Values) {
            $state.Commands.Add([Management.Automation.Runspaces.SessionStateCmdletEntry]::new(
                $cmdlet.Name, $cmdlet.ImplementingType, $cmdlet.HelpFile))
        }
    }
    foreach ($name in $StepFunctions.Keys) {
        $state.Commands.Add([Management.Automation.Runspaces.SessionStateFunctionEntry]::new(
            $name, $StepFunctions[$name].ToString(), 'Constant', $null))
    }
    # Scripts written at a console often start with this, and there is no screen to clear.
    $state.Commands.Remove('Clear-Host', $null)
    $state.Commands.Add([Management.Automation.Runspaces.SessionStateFunctionEntry]::new('Clear-Host', ''))
    $state
}

function New-StepRunspace {
    $isFirst = -not $script:StepSessionState
    if ($isFirst) { $script:StepSessionState = New-StepSessionState }
    $runspace = [runspacefactory]::CreateRunspace($script:StepSessionState)
    $runspace.ThreadOptions = 'ReuseThread'
    $runspace.Open()
    if ($isFirst) {
        foreach ($variable in $runspace.SessionStateProxy.InvokeProvider.Item.Get('variable:*')) {
            $null = $ReservedNames.Add($variable.Name)
        }
    }
    $runspace
}

# A frame starts on a new line and carries the channel's tag, so that other text may share the stream.
function Send-Frame($Channel, [string]$Kind, [string]$Text) {
    $Channel.Writer.Write("`n$($Channel.Tag) $Kind $([Convert]::ToBase64String([Text.Encoding]::UTF8.GetBytes($Text)))`n")
}

function Send-Progress($Channel, $Step) {
    foreach ($kind in 'Output', 'Errors', 'Trace') {
        if ($Step[$kind].Count) { Send-Frame $Channel $kind ([string]::Join("`n", [string[]]$Step[$kind].ReadAll())) }
    }
    $Channel.Writer.Flush()
}

$MostBacklog = 512MB

# Sends results as they come, so that a script that is killed keeps what it wrote. Returns whether it ended.
function Wait-Step($Running, $Step, $Channel) {
    $quietTicks = 0
    $ceiling = [GC]::GetTotalMemory($false) + $MostBacklog
    while (-not $Running.AsyncWaitHandle.WaitOne(50)) {
        # PowerShell queues a program's lines without bound, and `yes` writes far faster than they are taken.
        # The sign of that is memory that keeps growing during an unbroken flood.
        if ($Step.Output.Count + $Step.Errors.Count -ge 50) { $quietTicks = 0 }
        elseif (++$quietTicks -ge 5) { $ceiling = [GC]::GetTotalMemory($false) + $MostBacklog }
        $overflow = $Step.Overflow
        Send-Progress $Channel $Step
        if ($null -ne $overflow) {
            Send-Frame $Channel 'Overflow' $overflow
            return $false
        }
        if ($quietTicks -eq 0 -and [GC]::GetTotalMemory($false) -gt $ceiling -and [GC]::GetTotalMemory($true) -gt $ceiling) {
            Send-Frame $Channel 'Backlog' ($MostBacklog / 1MB)
            return $false
        }
    }
    $true
}

function Set-StepVariable($Runspace, $Step, $Request, $Bound) {
    $variables = $Runspace.SessionStateProxy.PSVariable
    $variables.Set([psvariable]::new('__np', $Step, 'Constant'))
    foreach ($entry in $Bound.Variables.GetEnumerator()) {
        $variables.Set([psvariable]::new($entry.Key, $entry.get_Value(), 'Constant'))
    }
    $variables.Set('Params', $Request.Params)
    foreach ($name in $Request.Variables) {
        if ($ReservedNames.Contains($name) -or $name -like '__np*') { continue }
        $Step.Injected[$name] = [string]::Copy($Request.Params[$name])
        $variables.Set($name, $Step.Injected[$name])
    }
    if ($Step.Injected.Count -eq 0) { return }
    # `$name = $name` is an assignment too, although it leaves no trace in the variable.
    foreach ($statement in $Bound.Parsed.Ast.EndBlock.Statements) {
        if ($statement -is [Management.Automation.Language.AssignmentStatementAst] -and
            $statement.Left.Extent.Text -eq $statement.Right.Extent.Text) {
            $Step.Injected.Remove($statement.Left.Extent.Text.Trim('${}'))
        }
    }
}

# $Channel holds a TextWriter (Writer) and a Tag. The caller sends the closing 'Done' frame. After an
# 'Overflow' or 'Backlog' frame the script is still in its runspace, and the process must be ended.
function Invoke-StepRequest([string]$Encoded, $Runspace, $Channel) {
    $request = [Management.Automation.PSSerializer]::Deserialize(
        [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($Encoded)))
    $bound = Resolve-Placeholder $request
    if ($bound.Problems.Count) {
        Send-Frame $Channel 'Refused' ($bound.Problems -join "`n")
        return
    }

    $step = @{
        Script      = $bound.Parsed.Text
        Limit       = [long]$request.Limit
        ErrorRoom   = [long]$request.Limit
        Traces      = $request.TranscriptLimit -gt 0
        TraceRoom   = $request.TranscriptLimit
        StderrFails = $PSVersionTable.PSVersion.Major -lt 6
        Reserved    = $ReservedNames
        OnError     = $OnError
        Injected    = @{}
        Output      = [Management.Automation.PSDataCollection[string]]::new()
        Errors      = [Management.Automation.PSDataCollection[string]]::new()
        Trace       = [Management.Automation.PSDataCollection[string]]::new()
        Captured    = [Collections.Generic.List[string]]::new()
        # Present from the start, because two threads read this table and it must not grow.
        Shell = $null; Failed = $false; ExitCode = $null; Overflow = $null
    }
    Set-StepVariable $Runspace $step $request $bound

    $shell = [powershell]::Create().AddCommand('__npRun', $false)
    $shell.Runspace = $Runspace
    foreach ($stream in 'Information', 'Warning', 'Verbose', 'Debug', 'Progress') {
        $shell.Streams.$stream.add_DataAdded($OnMessage)
    }
    $running = $shell.BeginInvoke()
    if (-not (Wait-Step $running $step $Channel)) { return }
    try { $null = $shell.EndInvoke($running) }
    catch {
        $step.Errors.Add($_.Exception.GetBaseException().Message)
        $step.Failed = $true
    }
    $shell.Dispose()
    Send-Progress $Channel $step
    foreach ($variable in $step.Captured) { Send-Frame $Channel 'Variable' $variable }
    Send-Frame $Channel 'ExitCode' ([string]($step.ExitCode -as [int]))
    if ($step.Failed) { Send-Frame $Channel 'Failed' '' }
}
