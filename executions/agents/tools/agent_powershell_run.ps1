# Runs pipelines that the policy has passed. They come as data: command names and lists of arguments.
param($Arguments)
trap { throw (Get-Reason $_) }

# Get-WinEvent writes an error before each event whose message it cannot render. Any other error counts.
function Read-Event($Command, $Given) {
    $pending = $null
    & $Command @Given -ErrorAction Continue 2>&1 | ForEach-Object {
        if ($_ -isnot [Management.Automation.ErrorRecord]) { $pending = $null; $_ }
        elseif ($pending) { throw $pending }
        else { $pending = $_ }
    }
    if ($pending) { throw $pending }
}

function Invoke-Call($Call, $Items, [bool]$IsFirst) {
    $command = Get-Command -Name $Call.Name -CommandType Cmdlet, Function -ErrorAction Ignore | Select-Object -First 1
    if (-not $command) { throw "This machine does not have $($Call.Name)." }
    $given = @{}
    foreach ($parameter in $Call.Parameters) { $given[$parameter.Name] = $parameter.Value }
    if ($Call.Paths.Count) { $given['LiteralPath'] = @($Call.Paths | ForEach-Object { Resolve-AgentPath $_ }) }
    if (-not $IsFirst) { return $Items | & $command @given -ErrorAction Stop }
    $read = if ($Call.Name -eq 'Get-WinEvent') { { Read-Event $command $given } } else { { & $command @given -ErrorAction Stop } }
    $found = @(& $read | Select-Object -First ($Arguments.MostItems + 1))
    if ($found.Count -gt $Arguments.MostItems) { throw "$($Call.Name) yields more than $($Arguments.MostItems) items. Ask for less." }
    $found
}

$texts = foreach ($pipeline in $Arguments.Pipelines) {
    $items = @()
    $isFirst = $true
    foreach ($call in $pipeline.Calls) {
        $items = @(Invoke-Call $call $items $isFirst)
        $isFirst = $false
        # Only plain values go on. A live object leads to others: a process to its environment, a line to its drive.
        if ($call.IsText) { $items = @(foreach ($item in $items) { $item.ToString() }) }
        elseif ($call.Columns.Count) { $items = @($items | Select-Object -Property @($call.Columns) -ExcludeProperty 'Cim*', 'PS*') }
    }
    ($items | Out-String -Width 4096) -replace '(?m)(?<![ \t])[ \t]+(?=\r?$)'
}
$text = ($texts -join "`n").Trim("`r", "`n")
@{ Text = $text.Substring(0, [Math]::Min($text.Length, [int]$Arguments.MostCharacters)) }
