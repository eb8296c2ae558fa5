# `tasks` maps each task's full path to what is known of it.

function New-TaskObject([string]$Path, $Task) {
    $cut = $Path.LastIndexOf('\') + 1
    [pscustomobject]@{ TaskPath = $Path.Substring(0, $cut); TaskName = $Path.Substring($cut); State = $Task.state }
}

function Set-TaskState($Task, [string]$To) {
    $state = Read-State
    $state.tasks[$Task.TaskPath + $Task.TaskName].state = $To
    Save-State $state
}

function Get-ScheduledTask {
    [CmdletBinding()] param([string[]]$TaskName, [string[]]$TaskPath)
    $all = @(foreach ($entry in (Read-State).tasks.GetEnumerator()) { New-TaskObject $entry.Key $entry.Value })
    $found = $all.Where{ $_.TaskName -like $TaskName[0] -and $_.TaskPath -like $TaskPath[0] }
    if (-not $found) { Write-NotFound $PSCmdlet 'No matching MSFT_ScheduledTask objects found by CIM query.' }
    $found
}

function Get-ScheduledTaskInfo {
    [CmdletBinding()] param([Parameter(Mandatory)]$InputObject)
    $task = (Read-State).tasks[$InputObject.TaskPath + $InputObject.TaskName]
    [pscustomobject]@{
        LastTaskResult = [uint32]($task.lastResult ?? 267011)
        LastRunTime    = [datetime]($task.lastRun ?? '1999-11-30')
        NextRunTime    = $task.nextRun ? [datetime]$task.nextRun : $null
    }
}

function Start-ScheduledTask {
    [CmdletBinding()] param([Parameter(Mandatory)]$InputObject)
    if ($InputObject.State -eq 'Disabled') { throw 'The task is disabled.' }
    Set-TaskState $InputObject 'Running'
}

function Stop-ScheduledTask {
    [CmdletBinding()] param([Parameter(Mandatory)]$InputObject)
    if ($InputObject.State -eq 'Running') { Set-TaskState $InputObject 'Ready' }
}

function Enable-ScheduledTask {
    [CmdletBinding()] param([Parameter(Mandatory)]$InputObject)
    Set-TaskState $InputObject 'Ready'
    $InputObject
}

function Disable-ScheduledTask {
    [CmdletBinding()] param([Parameter(Mandatory)]$InputObject)
    Set-TaskState $InputObject 'Disabled'
    $InputObject
}

function Unregister-ScheduledTask {
    [CmdletBinding(SupportsShouldProcess, ConfirmImpact = 'High')] param([Parameter(Mandatory)]$InputObject)
    if (-not $PSCmdlet.ShouldProcess($InputObject.TaskName)) { return }
    $state = Read-State
    $state.tasks.Remove($InputObject.TaskPath + $InputObject.TaskName)
    Save-State $state
}

function New-ScheduledTaskAction {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory)][string]$Execute,
        [ValidateNotNullOrEmpty()][string]$Argument,
        [ValidateNotNullOrEmpty()][string]$WorkingDirectory
    )
    @{} + $PSBoundParameters
}

function New-ScheduledTaskTrigger {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory, ParameterSetName = 'Once')][switch]$Once,
        [Parameter(Mandatory, ParameterSetName = 'Daily')][switch]$Daily,
        [Parameter(Mandatory, ParameterSetName = 'Weekly')][switch]$Weekly,
        [Parameter(Mandatory, ParameterSetName = 'AtLogOn')][switch]$AtLogOn,
        [Parameter(Mandatory, ParameterSetName = 'AtStartup')][switch]$AtStartup,
        [Parameter(Mandatory, ParameterSetName = 'Once')]
        [Parameter(Mandatory, ParameterSetName = 'Daily')]
        [Parameter(Mandatory, ParameterSetName = 'Weekly')][datetime]$At,
        [Parameter(ParameterSetName = 'Daily')][uint32]$DaysInterval,
        [Parameter(ParameterSetName = 'Weekly')][uint32]$WeeksInterval,
        [Parameter(ParameterSetName = 'Weekly')][DayOfWeek[]]$DaysOfWeek
    )
    $trigger = @{ Kind = $PSCmdlet.ParameterSetName }
    if ($At) { $trigger.StartBoundary = $At.ToUniversalTime().ToString('s') + 'Z' }
    if ($Daily) { $trigger.DaysInterval = $DaysInterval }
    if ($Weekly) { $trigger += @{ WeeksInterval = $WeeksInterval; DaysOfWeek = [string[]]$DaysOfWeek } }
    $trigger
}

function Register-ScheduledTask {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory)][string]$TaskName,
        [string]$TaskPath,
        [Parameter(Mandatory)]$Action,
        $Trigger,
        [string]$User,
        [ValidateSet('Limited', 'Highest')]$RunLevel,
        [ValidateNotNullOrEmpty()][string]$Description,
        [switch]$Force
    )
    $state = Read-State
    $path = $TaskPath + $TaskName
    if ($state.tasks.Contains($path) -and -not $Force) { throw 'Cannot create a file when that file already exists.' }
    $state.tasks[$path] = @{
        state = 'Ready'; action = $Action; trigger = $Trigger; user = $User; runLevel = $RunLevel; description = $Description
    }
    Save-State $state
    New-TaskObject $path $state.tasks[$path]
}
