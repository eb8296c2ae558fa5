# Runs one request in a runspace of its own. It knows nothing of where requests come from or replies go.
# request.py writes the request, and reply.py reads the frames.
#
# A remote step pays for a cold process, in which PowerShell takes a millisecond or two to compile each
# distinct member access, call, conversion and comparison. So code that runs for every step has few of them:
# - Tables are read as $table['Key'], which is compiled once for all keys, or are splatted.
# - No loop is long, since that would be compiled as a whole, and types have their full names.
# - It says .get_Value() and .get_Parent(), as opening a runspace has those properties compiled anew.

# Automatic and preference variables that a new runspace does not hold yet. New-StepRunspace adds the rest.
$ReservedNames = [System.Collections.Generic.SortedSet[string]]::new([string[]](
    '_', 'args', 'ConsoleFileName', 'Error', 'Event', 'EventArgs', 'EventSubscriber', 'false', 'foreach', 'input',
    'LASTEXITCODE', 'LogCommandHealthEvent', 'LogCommandLifecycleEvent', 'LogEngineHealthEvent',
    'LogEngineLifecycleEvent', 'LogProviderHealthEvent', 'LogProviderLifecycleEvent', 'Matches',
    'MaximumHistoryCount', 'MyInvocation', 'NestedPromptLevel', 'null', 'OFS', 'Params', 'PROFILE',
    'PSBoundParameters', 'PSCmdlet', 'PSCommandPath', 'PSDebugContext', 'PSDefaultParameterValues', 'PSItem',
    'PSModuleAutoLoadingPreference', 'PSScriptRoot', 'PSSenderInfo', 'PWD', 'Sender', 'StackTrace', 'switch',
    'this', 'Transcript', 'true'
), [System.StringComparer]::OrdinalIgnoreCase)

function New-StepSessionState {
    $state = [initialsessionstate]::CreateDefault2()
    foreach ($name in $StepFunctions.Keys) {
        $state.Commands.Add([System.Management.Automation.Runspaces.SessionStateFunctionEntry]::new(
            $name, "$($StepFunctions[$name])", 'Constant', $null))
    }
    # Scripts written at a console often start with this, and there is no screen to clear.
    $state.Commands.Add([System.Management.Automation.Runspaces.SessionStateFunctionEntry]::new('Clear-Host', '', 'None', $null))
    $state
}

$StepSessionState = New-StepSessionState
$StepModules = [string[]]('Microsoft.PowerShell.Utility', 'Microsoft.PowerShell.Management')
$IsFirstRunspace = $true

function New-StepRunspace {
    $runspace = [runspacefactory]::CreateRunspace($StepSessionState)
    $runspace.ThreadOptions = 'ReuseThread'
    $runspace.Open()
    if ($IsFirstRunspace) {
        $script:IsFirstRunspace = $false
        $ReservedNames.UnionWith(
            $runspace.SessionStateProxy.InvokeProvider.ChildItem.GetNames('variable:', 'ReturnAllContainers', $false))
    }
    $runspace
}

# A frame starts on a new line and carries the channel's tag, so that other text may share the stream.
function Send-Frame($Channel, [string]$Kind, [string]$Text) {
    $encoded = [System.Convert]::ToBase64String([System.Text.Encoding]::UTF8.GetBytes($Text))
    $Channel['Writer'].Write("`n$($Channel['Tag']) $Kind $encoded`n")
}

# An 'Exiting' frame tells a script's [Environment]::Exit from a crash, and the pause lets its last output
# through. The event comes on a thread that cannot run PowerShell, hence the expression tree.
function Register-ExitFrame($Channel, [int]$PauseMilliseconds) {
    $Channel['Writer'] = [IO.TextWriter]::Synchronized($Channel['Writer'])
    $tree = [Linq.Expressions.Expression]
    $writer = $tree::Constant($Channel['Writer'], [IO.TextWriter])
    $frame = [Linq.Expressions.Expression[]]$tree::Constant("`n$($Channel['Tag']) Exiting `n")
    $pause = [Linq.Expressions.Expression[]]$tree::Constant($PauseMilliseconds)
    $body = $tree::Block(
        $tree::Call($writer, [IO.TextWriter].GetMethod('Write', [type[]][string]), $frame),
        $tree::Call($writer, [IO.TextWriter].GetMethod('Flush')),
        $tree::Call([Threading.Thread].GetMethod('Sleep', [type[]][int]), $pause))
    $parameters = [Linq.Expressions.ParameterExpression[]]($tree::Parameter([object]), $tree::Parameter([EventArgs]))
    [AppDomain]::CurrentDomain.add_ProcessExit($tree::Lambda([EventHandler], $body, $parameters).Compile())
}

function Send-Progress($Channel, $Step) {
    foreach ($kind in 'Output', 'Errors', 'Trace') {
        if ($Step[$kind].Count -ge 1) { Send-Frame $Channel $kind ($Step[$kind].ReadAll() -join "`n") }
    }
    $Channel['Writer'].Flush()
}

$MostBacklog = 512MB

# Sends results as they come, so that a script that is killed keeps what it wrote. Returns whether it ended.
function Wait-Step($Ended, $Step, $Channel) {
    $signals = [System.Threading.WaitHandle[]]($Ended, $Step['News'])
    $quietTicks = 5
    while ($true) {
        if ($quietTicks -ge 5) {
            # Polling a silent script would cost more than all the rest. The timeout only lets Ctrl+C in.
            while ([System.Threading.WaitHandle]::WaitAny($signals, 500) -ge 2) { }
            $calmMemory = [System.GC]::GetTotalMemory($false)
        }
        if ($Ended.WaitOne(50)) { return $true }
        $null = $Step['News'].Reset()
        # PowerShell queues a program's lines without bound, and `yes` writes far faster than they are taken.
        # The sign of that is memory that keeps growing during an unbroken flood.
        $floods = $Step['Output'].Count + $Step['Errors'].Count -ge 50
        $quietTicks = if ($floods) { 0 } else { $quietTicks + 1 }
        $overflow = $Step['Overflow']
        Send-Progress $Channel $Step
        if ($overflow -is [string]) {
            Send-Frame $Channel 'Overflow' $overflow
            return $false
        }
        if ($floods) {
            $ceiling = $calmMemory + $MostBacklog
            if ([System.GC]::GetTotalMemory($false) -gt $ceiling -and [System.GC]::GetTotalMemory($true) -gt $ceiling) {
                Send-Frame $Channel 'Backlog' ($MostBacklog / 1MB)
                return $false
            }
        }
    }
}

function Read-Script([string]$Text) {
    $tokens = $null
    $errors = $null
    $ast = [System.Management.Automation.Language.Parser]::ParseInput($Text, [ref]$tokens, [ref]$errors)
    @{ Text = $Text; Ast = $ast; Tokens = $tokens; Errors = $errors }
}

function Set-StepConstant($Runspace, [string]$Name, $Value) {
    $Runspace.SessionStateProxy.PSVariable.Set([psvariable]::new($Name, $Value, 'Constant'))
}

function Set-InjectedVariable($Runspace, $Step, $Names, $Ast) {
    $injected = $Step['Injected']
    foreach ($name in $Names) {
        if ($ReservedNames.Contains($name) -or $name -like '__np*') { continue }
        $injected[$name] = [string]::Copy($Step['Params'][$name])
        $Runspace.SessionStateProxy.PSVariable.Set($name, $injected[$name])
    }
    # `$name = $name` is an assignment too, although it leaves no trace in the variable.
    foreach ($statement in $Ast.EndBlock.Statements) {
        if ($statement -is [System.Management.Automation.Language.AssignmentStatementAst] -and
            "$($statement.Left)" -eq "$($statement.Right)") {
            $injected.Remove("$($statement.Left)".Trim('${}'))
        }
    }
}

# The parameters after $Channel are the request's keys. It leaves out those that a script has no use for.
function Invoke-Step($Runspace, $Channel, $Script, $Params, [long]$Limit, $TranscriptLimit, $Variables, $Slots, $SlotValues) {
    $parsed = Read-Script $Script
    $bound = @{}
    if ($null -ne $Slots) {
        $bound = Resolve-Placeholder $parsed $Slots $SlotValues
        $parsed = $bound['Parsed']
    }
    $problems = foreach ($failure in $parsed['Errors']) {
        "$($failure.Message -creplace '\$\{global:__np\d+\}', '{{...}}') (line $($failure.Extent.StartLineNumber))"
    }
    if ($null -eq $problems) { $problems = $bound['Problems'] }
    if ($null -ne $problems) {
        Send-Frame $Channel 'Refused' ($problems -join "`n")
        return
    }

    $step = @{
        Script       = $parsed['Text']
        Params       = $Params
        Limit        = $Limit
        ErrorRoom    = $Limit
        VariableRoom = $Limit
        Traces       = $null -ne $TranscriptLimit
        TraceRoom    = $TranscriptLimit
        StderrFails  = $PSEdition -notlike 'Core'
        Reserved     = $ReservedNames
        OnError      = $OnError
        Injected     = @{}
        Output       = [System.Management.Automation.PSDataCollection[string]]::new()
        Errors       = [System.Management.Automation.PSDataCollection[string]]::new()
        Trace        = [System.Management.Automation.PSDataCollection[string]]::new()
        Captured     = [System.Management.Automation.PSDataCollection[string]]::new()
        News         = [System.Threading.ManualResetEvent]::new($false)
        # Present from the start, because two threads read this table and it must not grow.
        Shell = $null; Failed = $false; ExitCode = $null; Overflow = $null
    }
    Set-StepConstant $Runspace '__np' $step
    if ($null -ne $Slots) {
        foreach ($name in $bound['Variables'].Keys) { Set-StepConstant $Runspace $name $bound['Variables'][$name] }
    }
    if ($null -ne $Variables) { Set-InjectedVariable $Runspace $step $Variables $parsed['Ast'] }

    $shell = [powershell]::Create().AddCommand('__npRun', $false)
    $shell.Runspace = $Runspace
    $streams = $shell.Streams
    foreach ($stream in $streams.Information, $streams.Warning, $streams.Verbose, $streams.Debug, $streams.Progress) {
        $stream.add_DataAdded($OnMessage)
    }
    $running = $shell.BeginInvoke()
    if (-not (Wait-Step $running.AsyncWaitHandle $step $Channel)) { return }
    try { $null = $shell.EndInvoke($running) }
    catch {
        $step['Errors'].Add($_.Exception.GetBaseException().Message)
        $step['Failed'] = $true
    }
    $shell.Dispose()
    Send-Progress $Channel $step
    foreach ($variable in $step['Captured'].ReadAll()) { Send-Frame $Channel 'Variable' $variable }
    Send-Frame $Channel 'ExitCode' ($step['ExitCode'] -as [int])
    if ($step['Failed']) { Send-Frame $Channel 'Failed' '' }
}

# $Channel holds a TextWriter (Writer) and a Tag. The caller sends the closing 'Done' frame. After an
# 'Overflow' or 'Backlog' frame the script is still in its runspace, and the process must be ended.
function Invoke-StepRequest([string]$Encoded, $Runspace, $Channel) {
    $request = [System.Management.Automation.PSSerializer]::Deserialize(
        [System.Text.Encoding]::UTF8.GetString([System.Convert]::FromBase64String($Encoded)))
    Invoke-Step $Runspace $Channel @request
}
