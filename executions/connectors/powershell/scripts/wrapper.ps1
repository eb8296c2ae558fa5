# Runs one request in a runspace of its own. It knows nothing of where requests come from or replies go.
# request.py writes the request, and reply.py reads the frames. What only some requests need is in files of
# its own, which a remote step is sent only then.
#
# A remote step pays for a cold process, in which PowerShell takes a millisecond or two to compile each
# distinct member access, call, conversion and comparison. So code that runs for every step has few of them:
# - Tables are read as $table['Key'], which is compiled once for all keys.
# - -is, -like and -join need no compiling, unlike a test for $null, a typed parameter or "$text".
# - Numbers are subtracted and compared with -ge, and nothing else.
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

# Under code page 65001, 5.1 would put a byte order mark before all that it pipes to a program or a job.
if ([System.Console]::InputEncoding.GetPreamble().Length -ge 3) {
    # This fails in a process without a console.
    try { [System.Console]::InputEncoding = [System.Text.UTF8Encoding]::new($false) } catch { }
}

$StepSessionState = [initialsessionstate]::CreateDefault2()
$IsFirstRunspace = $true

function New-StepRunspace {
    $runspace = [runspacefactory]::CreateRunspace($StepSessionState)
    $runspace.Open()
    if ($IsFirstRunspace) {
        $script:IsFirstRunspace = $false
        $ReservedNames.UnionWith(
            $runspace.SessionStateProxy.InvokeProvider.ChildItem.GetNames('variable:', 'ReturnAllContainers', $false))
    }
    $runspace
}

# A frame starts on a new line and carries the channel's tag, so that other text may share the stream.
function Send-Frame($Channel, $Kind, $Text) {
    $encoded = [System.Convert]::ToBase64String([System.Text.Encoding]::UTF8.GetBytes(-join $Text))
    $Channel['Writer'].Write(-join ("`n", $Channel['Tag'], ' ', $Kind, ' ', $encoded, "`n"))
}

function Send-Progress($Channel, $Step) {
    foreach ($kind in 'Output', 'Errors', 'Trace') {
        if ($Step[$kind].Count -ge 1) { Send-Frame $Channel $kind ($Step[$kind].ReadAll() -join "`n") }
    }
    if ($Step['Warnings'].Count -ge 1) { Send-Frame $Channel 'Warnings' ($Step['Warnings'].ReadAll() -join "`0") }
}

# Sends results as they come, so that a script that is killed keeps what it wrote. Returns whether it ended.
function Wait-Step($Shell, $Ended, $Step, $Channel) {
    $signals = [System.Threading.WaitHandle[]]($Ended, $Step['News'])
    while ($true) {
        # Polling a silent script would cost more than all the rest. The timeout lets Ctrl+C in.
        if ([System.Threading.WaitHandle]::WaitAny($signals, 1000) -ge 2) { Clear-Message $Shell $Step }
        else {
            if ($Ended.WaitOne(50)) { return $true }
            $null = $Step['News'].Reset()
            Clear-Message $Shell $Step
            $overflow = $Step['Overflow']
            Send-Progress $Channel $Step
            $Channel['Writer'].Flush()
            if ($overflow) {
                Send-Frame $Channel 'Overflow' ''
                return $false
            }
        }
        # Only a host on the server has backlog.ps1.
        if ($WatchesBacklog -is [object] -and (Test-Backlog $Channel $Step['Limit'])) { return $false }
    }
}

# Drops the messages that nobody reads, so that a chatty script needs no memory.
function Clear-Message($Shell, $Step) {
    $unread = if ($Step['Traces']) { 'Progress' } else { 'Progress', 'Information', 'Verbose', 'Debug' }
    foreach ($name in $unread) { $Shell.Streams.$name.Clear() }
}

function Set-StepConstant($Runspace, $Name, $Value) {
    $Runspace.SessionStateProxy.PSVariable.Set([psvariable]::new($Name, $Value, 'Constant'))
}

# The parameters after $Channel are the request's keys. It leaves out those that a script has no use for.
function Invoke-Step(
    $Runspace, $Channel, $Script, $Params, $Limit, $TranscriptLimit, $Variables, $Slots, $SlotValues, $LastSlot,
    $Capture, $Passed, $SecretNames, $Inputs, $Lists, $SetsExit
) {
    if ($Slots -is [object]) {
        $bound = Resolve-Placeholder $Script $Slots $SlotValues
        $Script = $bound['Script']
    }
    try { $block = [scriptblock]::Create(-join $Script) }
    catch [System.Management.Automation.ParseException] {
        $problems = foreach ($failure in $_.Exception.GetBaseException().Errors) {
            "$($failure.Message -creplace '\$\{global:__np\d+\}', '{{...}}') (line $($failure.Extent.StartLineNumber))"
        }
        Send-Frame $Channel 'Refused' ($problems -join "`n")
        return
    }
    if ($Slots -is [object] -and $bound['Problems'] -is [object]) {
        Send-Frame $Channel 'Refused' ($bound['Problems'] -join "`n")
        return
    }
    if ($Passed -is [object]) { $Script = Edit-Comparison $Script $Passed }
    if ($SecretNames -is [object]) { $Script = Edit-SecretAssignment $Script $SecretNames }
    if ($SetsExit -is [object]) { $Script = Edit-ShouldExit $Script }
    # Our own scripts capture nothing, and see to their programs themselves.
    $mindsStderr = $Capture -is [object] -and (-join $PSVersionTable['PSVersion']) -match '^([56]|7\.[01])\b'
    if ($mindsStderr) { $Script = Edit-ProgramCall $Script }

    $step = @{
        Script       = $Script
        Params       = $Params
        Limit        = $Limit
        ErrorRoom    = $Limit
        Captures     = $Capture -is [object]
        Traces       = $TranscriptLimit -is [object]
        TraceRoom    = $TranscriptLimit
        Reserved     = $ReservedNames
        Injected     = @{}
        Output       = [System.Management.Automation.PSDataCollection[string]]::new()
        Errors       = [System.Management.Automation.PSDataCollection[string]]::new()
        Trace        = [System.Management.Automation.PSDataCollection[string]]::new()
        Warnings     = [System.Management.Automation.PSDataCollection[string]]::new()
        News         = [System.Threading.ManualResetEvent]::new($false)
        # Present from the start, because two threads read this table and it must not grow.
        Shell = $null; Failed = $false; Finished = $false; ExitCode = $null; Overflow = $false
        Line = $null; Report = $null; Note = $null; Halt = $null
    }
    $shell = [powershell]::Create()
    if ($step['Captures']) {
        Initialize-Capture $step $Capture $shell.Streams
        Initialize-ProgramWatch $step
    }
    if ($mindsStderr) { Initialize-ProgramCall $Runspace $step }
    if ($SecretNames -is [object]) { Initialize-SecretWatch $Runspace $step $SecretNames }
    if ($Inputs -is [object]) { $step['Arguments'] = Get-ScriptArgument $Inputs $block.Ast }
    if ($SetsExit -is [object]) { $step['ShouldExit'] = [System.Collections.Generic.Stack[int]]::new([int[]]0) }
    Set-StepConstant $Runspace '__np' $step
    if ($Slots -is [object]) {
        foreach ($name in $bound['Variables'].Keys) { Set-StepConstant $Runspace $name $bound['Variables'][$name] }
    }
    if ($LastSlot -is [object]) { Set-StepConstant $Runspace '__np0' $LastSlot }
    if ($Variables -is [object]) { Set-InjectedVariable $Runspace $step $Variables $block.Ast }

    # The text of step.ps1 is in $StepCode, unless the host has made it a function, to compile it only once.
    $null = if ($StepCode -is [string]) { $shell.AddScript($StepCode, $false) } else { $shell.AddCommand('__npRun', $false) }
    $shell.Runspace = $Runspace
    if ($step['Traces']) { Register-Transcript $shell.Streams }
    $running = $shell.BeginInvoke()
    if (Wait-Step $shell $running.AsyncWaitHandle $step $Channel) {
        try { if (-not $step['Finished']) { $null = $shell.EndInvoke($running) } }
        catch {
            $step['Errors'].Add($_.Exception.GetBaseException().Message)
            $step['Failed'] = $true
        }
        Send-Progress $Channel $step
        if ($SetsExit -is [object] -and $step['ShouldExit'].Peek()) {
            $step['ExitCode'], $step['ProgramCode'] = $step['ShouldExit'].Peek(), $null
        }
        if ($SecretNames -is [object]) { Send-Secret $Channel $step }
        if ($step['Captures']) {
            if ($step['Finished']) { Send-Capture $Channel $step }
            Send-ProgramFailure $Channel $step $block.Ast
        }
        if ($step['Line'] -is [object]) { Send-Frame $Channel 'Line' $step['Line'] }
        if ($step['ExitCode'] -is [object]) { Send-Frame $Channel 'ExitCode' ($step['ExitCode'] -as [int]) }
        if ($step['Failed']) { Send-Frame $Channel 'Failed' '' }
    }
}

# $Channel holds a TextWriter (Writer) and a Tag. The caller sends the closing 'Done' frame and flushes. After
# an 'Overflow' or 'Backlog' frame the script is still in its runspace, and the process must be ended.
function Invoke-StepRequest($Encoded, $Runspace, $Channel) {
    $request = [System.Management.Automation.PSSerializer]::Deserialize(
        [System.Text.Encoding]::UTF8.GetString([System.Convert]::FromBase64String(-join $Encoded)))
    if ($request['Lists'] -is [object]) { Convert-List $request }
    Invoke-Step $Runspace $Channel @request
}
