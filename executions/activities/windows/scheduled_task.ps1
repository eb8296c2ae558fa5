param($Arguments)

function Find-Task {
    $candidates = @()
    try {
        $candidates = @(Get-ScheduledTask -TaskName (ConvertTo-LoosePattern $Arguments.TaskName) -TaskPath (ConvertTo-LoosePattern $Arguments.TaskPath))
    }
    catch { if ($_.CategoryInfo.Category -ne 'ObjectNotFound') { throw } }
    $wanted = $Arguments.TaskPath + $Arguments.TaskName
    foreach ($candidate in $candidates) {
        if (Test-SameName ($candidate.TaskPath + $candidate.TaskName) $wanted) { return $candidate }
    }
    throw "There is no scheduled task '$wanted'."
}

function Format-RunTime($Moment) {
    # For "never", Task Scheduler gives nothing or a day in 1999.
    if ($null -eq $Moment -or $Moment.Year -lt 2000) { '' } else { Format-Moment $Moment }
}

function New-Trigger {
    if ($Arguments.TriggerType -eq 'atLogon') { return New-ScheduledTaskTrigger -AtLogOn }
    if ($Arguments.TriggerType -eq 'atStartup') { return New-ScheduledTaskTrigger -AtStartup }
    $at = [datetime]::Parse($Arguments.StartTime, [cultureinfo]::InvariantCulture)
    if ($Arguments.TriggerType -eq 'once' -and $at -lt [datetime]::Now) {
        throw "$($Arguments.StartTime) has passed on this machine, so the task would never run. Give startTime a later date."
    }
    $trigger = switch ($Arguments.TriggerType) {
        'once' { New-ScheduledTaskTrigger -Once -At $at }
        'daily' { New-ScheduledTaskTrigger -Daily -At $at -DaysInterval $Arguments.DaysInterval }
        'weekly' {
            New-ScheduledTaskTrigger -Weekly -At $at -WeeksInterval $Arguments.WeeksInterval -DaysOfWeek ([DayOfWeek[]]@($Arguments.DaysOfWeek))
        }
    }
    # The cmdlet stores the time as UTC, so 03:00 would move when the clocks change.
    if ($at.Kind -eq 'Unspecified') { $trigger.StartBoundary = $at.ToString('s') }
    $trigger
}

function Register-Task {
    $optional = @{}
    if ($Arguments.Arguments) { $optional.Argument = $Arguments.Arguments }
    if ($Arguments.WorkingDirectory) { $optional.WorkingDirectory = $Arguments.WorkingDirectory }
    $action = New-ScheduledTaskAction -Execute $Arguments.Program @optional
    $optional = @{}
    if ($Arguments.Description) { $optional.Description = $Arguments.Description }
    Register-ScheduledTask -TaskName $Arguments.TaskName -TaskPath $Arguments.TaskPath -Action $action -Trigger (New-Trigger) `
        -User $Arguments.RunAsUser -RunLevel $Arguments.RunLevel -Force:$Arguments.Force @optional
}

$task = if ($Arguments.Action -eq 'register') { Register-Task } else { Find-Task }
switch ($Arguments.Action) {
    'get' {
        $info = Get-ScheduledTaskInfo -InputObject $task
        return [ordered]@{
            TaskName       = [string]$task.TaskName
            State          = [string]$task.State
            LastTaskResult = [long]$info.LastTaskResult
            LastRunTime    = [string](Format-RunTime $info.LastRunTime)
            NextRunTime    = [string](Format-RunTime $info.NextRunTime)
        }
    }
    'start' { $null = Start-ScheduledTask -InputObject $task }
    'stop' { $null = Stop-ScheduledTask -InputObject $task }
    'enable' { $null = Enable-ScheduledTask -InputObject $task }
    'disable' { $null = Disable-ScheduledTask -InputObject $task }
    'unregister' { $null = Unregister-ScheduledTask -InputObject $task -Confirm:$false }
}
@{ TaskName = [string]$task.TaskName }
